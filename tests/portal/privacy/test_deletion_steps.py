"""A large organisation is deleted at once, and erased in small steps that survive a crash."""

from uuid import uuid4

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.cases.models import Case
from apps.exclusions.models import Policy
from apps.logchecks.models import Line, LogCheck
from apps.privacy import erasure, tasks
from apps.privacy.actions import deletion
from apps.privacy.models import Deletion
from apps.tenants import sites
from apps.tenants.models import Claim, SiteToken, Tenant
from apps.webhooks.models import Delivery, Webhook
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import Applicant, enroll, ok, refused, unpublish
from tests.support.waiting import eventually


def fill(site, count):
    """Gives the organisation that many more of each kind of row that it can have without bound."""
    claim = world.claim_of(site).get()
    tenant, token = claim.tenant, SiteToken.objects.get(pk=site.token_uuid)
    ok(site.post("/webhooks", {"url": "https://hooks.example/"}), 201)
    webhook = Webhook.objects.get(tenant=tenant)
    numbers = dict.fromkeys(("lines_read", "kept", "of_other_operators", "unreadable", "untimed"), 0)
    check = LogCheck.objects.create(
        tenant=tenant, expires_at=world.ago(days=-1), is_cut_short=False, unreadable_lines=[], **numbers
    )
    for make in (
        lambda n: Claim(tenant=tenant, site=sites.origin_key(f"https://{n}.{claim.host}")),
        lambda n: Case(tenant=tenant, report_message="OURS"),
        lambda n: Policy(
            author=tenant,
            site=claim.site,
            scope_type="path_prefix",
            path=f"/{n}",
            status="active",
            reason="OURS",
        ),
        lambda n: Line(log_check=check, position=n, number=n, target="/OURS"),
        lambda n: Delivery(webhook=webhook, subject=uuid4(), data="OURS", due_at=None),
        lambda n: SiteToken(
            tenant=tenant,
            parent=token,
            name="OURS",
            secret_hash=uuid4().hex,
            permissions=[],
            expires_at=token.expires_at,
        ),
    ):
        rows = [make(number) for number in range(count)]
        type(rows[0]).objects.bulk_create(rows)
    return tenant.pk


def delete(site):
    page = member_of(site).get("settings/data/delete")
    with CaptureQueriesContext(connection) as queries:
        assert "is deleted" in page.press("Delete", name=site.origin.removeprefix("https://")).text
    return len(queries)


def rows_left(tenant):
    return (
        sum(model.objects.filter(tenant=tenant).count() for model in (Claim, Case, SiteToken))
        + Policy.objects.filter(author=tenant).count()
        + Line.objects.count()
        + Delivery.objects.count()
    )


def test_it_takes_effect_at_once_in_as_few_queries_as_for_a_small_one(clock, owner, outsider, stranger, dns):
    fill(outsider, 1)
    fill(owner, 60)
    attempt, member = Applicant(owner, "https://more.example"), member_of(owner, "member")
    member_of(outsider, "member")
    assert delete(owner) <= delete(outsider)

    refused(owner.get("/origins"), 401, "unauthenticated")
    refused(attempt.get(""), 401, "unauthenticated")
    assert member.get().status == 404
    assert not Claim.objects.filter(ended_at=None).exists()
    assert not Webhook.objects.filter(paused="").exists()
    assert owner.email not in str(list(Tenant.objects.values()))
    buyer = enroll(stranger, dns, owner.origin)
    assert {exclusion["reason"] for exclusion in buyer.list_all("/exclusions")} == {None}
    assert not buyer.list_all("/abuse-reports")


def test_each_step_is_small_and_one_that_dies_is_done_again(clock, owner, outsider, monkeypatch):
    monkeypatch.setattr(erasure, "ROWS_PER_STEP", 10)
    monkeypatch.setattr(erasure, "SLOW_ROWS_PER_STEP", 10)
    tenant = fill(owner, 25)
    delete(owner)

    def dying(step):
        def run(tenant):
            if step(tenant):
                raise ConnectionError

        return run

    while before := rows_left(tenant):
        with monkeypatch.context() as patch:
            patch.setattr(erasure, "_STEPS", list(map(dying, erasure._STEPS)))
            with pytest.raises(ConnectionError):
                erasure.erase_next_batch(tenant)
        assert rows_left(tenant) == before
        assert erasure.erase_next_batch(tenant)
        assert before - rows_left(tenant) <= 10
    assert not erasure.erase_next_batch(tenant)
    assert "OURS" not in world.dump_database()
    assert set(Tenant.objects.values_list("contact_email", flat=True)) == {"", outsider.email}
    assert Policy.objects.filter(status="active").count() == Case.objects.count() == 25


def test_one_run_is_bounded_and_a_sweep_finishes(clock, owner, monkeypatch):
    monkeypatch.setattr(erasure, "STEPS_PER_RUN", 3)
    monkeypatch.setattr(tasks, "continue_deletions", tasks.continue_deletions.work)
    fill(owner, 2)
    delete(owner)
    tasks.continue_deletions()
    assert Deletion.objects.exists()
    tasks.finish_deletions()
    assert Tenant.objects.get().pk == deletion.PLACEHOLDER_TENANT_ID


def test_the_worker_finishes_it_unasked(owner):
    delete(owner)
    eventually(lambda: not Deletion.objects.exists())
    assert Claim.objects.get().tenant_id == deletion.PLACEHOLDER_TENANT_ID


def test_a_suspended_site_keeps_no_time_after_its_last_proof(clock, owner, dns):
    unpublish(dns, owner.challenge)
    clock.advance(days=2)
    claim = world.claim_of(owner).get()
    assert claim.suspended
    delete(owner)
    assert world.claim_of(owner).get().ended_at == claim.last_proved_at
