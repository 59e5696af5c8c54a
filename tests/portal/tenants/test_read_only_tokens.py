"""A token may do what a member with the same permissions may, and no more."""

import pytest

from apps.tenants.models import SiteToken
from apps.webhooks import tasks
from apps.webhooks.models import Webhook
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import Client, ok, refused

pytestmark = pytest.mark.usefixtures("clock")

READS = ["requests:read", "reports:read", "exclusions:read"]
# The tests' name server has no address for it, so nothing is dialled.
WEBHOOK = {"url": "https://hooks.example/"}


def asks(site):
    claim = f"/origins/{site.claim_uuid}"
    return [
        ("/webhooks", WEBHOOK),
        (f"{claim}/verify", None),
        (f"{claim}/history-requests", {"since": "2020-01-01", "reason": "Ours."}),
    ]


@pytest.mark.parametrize("made", ["on the page", "by a token"])
def test_a_read_only_token_reads_everything_and_writes_nothing(made, owner, fleet, stranger):
    request = fleet.crawl("https://example.org/")
    report, exclusion = owner.report(request), owner.exclude("/a")
    if made == "on the page":
        form = member_of(owner).get("settings/tokens").follow("only reads")
        reader = Client(stranger.http, form.press("Make the token", name="Audit").all("#secret code")[0])
    else:
        reader = owner.create_child_token(
            permissions=["tokens:write", "requests:read", "reports:write", "exclusions:write"]
        )
        reader = reader.create_child_token(permissions=READS)

    for path in ("/origins", "/requests", "/abuse-reports", "/exclusions"):
        assert len(reader.list_all(path)) == 1
    for path in (f"/requests/{request}", report, f"{report}/history", exclusion):
        ok(reader.get(path))
    for path, body in [*asks(owner), (f"{report}/messages", {"message": "More."})]:
        refused(reader.post(path, body), 403, "missing_permission")
    refused(reader.delete(exclusion), 403, "missing_permission")


def test_a_token_with_the_default_permissions_keeps_its_calls(owner):
    usual = owner.create_child_token()
    assert [usual.post(path, body).status_code for path, body in asks(owner)] == [201, 202, 201]


def test_a_webhook_that_a_read_only_token_added_earlier_is_paused(owner):
    reader = owner.create_child_token()
    for site in (owner, reader):
        ok(site.post("/webhooks", WEBHOOK), 201)
    SiteToken.objects.filter(pk=reader.token_uuid).update(permissions=["requests:read"])
    world.run_job(tasks.clean_up_webhooks)
    assert [each.paused for each in Webhook.objects.order_by("created_at")] == ["", "access_ended"]
