"""One organisation's backlog of background work never comes before all of another's."""

from uuid import uuid4

import pytest
from django.http import StreamingHttpResponse

from apps.core.pages import downloads
from apps.core.problems import Busy
from apps.logchecks import checking, limits
from apps.privacy import erasure
from apps.privacy.models import Deletion
from apps.records.models import Unlock
from apps.tenants import tasks as tenant_tasks
from apps.tenants.models import Claim, Tenant
from apps.webhooks import tasks as webhook_tasks
from apps.webhooks.models import Delivery, Webhook
from tests.portal import world
from tests.portal.logchecks import logs
from tests.portal.visitors import member_of

pytestmark = pytest.mark.usefixtures("paused")


@pytest.fixture
def tenants():
    """An organisation that asks for much, and then two that ask for little."""
    return [Tenant.objects.create().pk for _ in range(3)]


def note_calls(monkeypatch, module, name):
    """Return a list that gets the first argument of each call of the function, which still runs."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda first: calls.append(first) or function(first))
    return calls


def test_log_checks_take_turns_by_organisation(owner, outsider, fleet, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_LINES", 1)
    monkeypatch.setattr(limits, "MAX_LINES_CHECKED_INLINE", 0)
    busy = member_of(owner)
    for member in (busy, busy, busy, member_of(outsider)):
        logs.paste(member, logs.line("/a"), logs.line("/b"))
    batches = note_calls(monkeypatch, checking, "_check_batch")
    checking.check_waiting_batches()
    other = world.claim_of(outsider).get().tenant_id
    assert [batch.log_check.tenant_id == other for batch in batches] == [False, True] * 2 + [False] * 4


def test_a_sweep_of_proofs_serves_each_organisation_before_any_twice(tenants, monkeypatch):
    claims = Claim.objects.bulk_create(
        Claim(tenant_id=tenant, site=f"example.site{number}.", next_check_at=world.ago(hours=1))
        for number, tenant in enumerate([tenants[0]] * 200 + tenants)
    )
    queued = []
    monkeypatch.setattr(tenant_tasks, "CHECKS_PER_SWEEP", 4)
    monkeypatch.setattr(tenant_tasks, "enqueue", lambda task, uuid: queued.append(uuid))
    world.run_job(tenant_tasks.run_due_checks)
    owners = {str(claim.pk): claim.tenant_id for claim in claims}
    assert {owners[uuid] for uuid in queued[:3]} == set(tenants)
    assert len(queued) == 4


def test_a_sweep_of_webhooks_serves_each_organisation_before_any_twice(tenants, monkeypatch):
    webhooks = Webhook.objects.bulk_create(
        Webhook(tenant_id=tenant, topics=[], sealed_url=b"", secret=b"")
        for tenant in [tenants[0]] * 100 + tenants
    )
    Delivery.objects.bulk_create(Delivery(webhook=each, subject=uuid4(), data={}) for each in webhooks)
    queued = []
    monkeypatch.setattr(webhook_tasks, "WEBHOOKS_PER_SWEEP", 3)
    monkeypatch.setattr(webhook_tasks, "enqueue_sending", queued.append)
    world.run_job(webhook_tasks.send_due)
    assert {each.tenant_id for each in webhooks if each.pk in queued} == set(tenants)


def test_deletions_take_turns(tenants, monkeypatch):
    monkeypatch.setattr(erasure, "ROWS_PER_STEP", 1)
    for _ in range(3):
        Unlock.objects.create(tenant_id=tenants[0], request_uuid=uuid4(), timestamp=world.ago(hours=1))
    for tenant in tenants:
        Deletion.objects.create(tenant_id=tenant)
    steps = note_calls(monkeypatch, erasure, "erase_next_batch")
    erasure.continue_deletions()
    assert steps == tenants + [tenants[0]] * 3
    assert not Deletion.objects.exists()


def test_one_organisation_cannot_take_every_place_for_exports(tenants):
    def export(tenant):
        return downloads.start_download(tenant, lambda: iter([b""]), filename="a", content_type="text/csv")

    under_way = [export(tenants[0]) for _ in range(downloads.MAX_DOWNLOADS_PER_TENANT)]
    with pytest.raises(Busy):
        export(tenants[0])
    under_way.append(export(tenants[1]))
    assert isinstance(under_way[-1], StreamingHttpResponse)
    for response in under_way:
        response.close()
