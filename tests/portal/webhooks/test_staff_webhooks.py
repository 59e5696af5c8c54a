import json

import pytest

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.models import User
from apps.cases import actions as case_actions
from apps.cases.reminders import send_due_reminders
from apps.exclusions.tasks import find_breaches
from apps.incidents import alerts
from apps.records.reuse import report_reused_ids
from apps.webhooks import tasks
from apps.webhooks.models import Webhook
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, complain
from tests.portal.routing import without_view_permissions
from tests.portal.tenants.steps import add_site, prove
from tests.portal.visitors import member_of, staff_member
from tests.support.clients import ok


@pytest.fixture
def administrator(clock):
    return staff_member("administrator")


def add(visitor, url, format="json", **fields):
    return (
        visitor.get("dashboard")
        .follow("webhooks")
        .follow("Add a webhook")
        .press("Add", url=url, format=format, **fields)
    )


def bodies(receiver, path="/hook"):
    tasks.send_all_due()
    return [json.loads(message.body) for message in receiver.messages if message.path == path]


def test_every_event_reaches_the_staffs_webhook_signed_and_without_anyones_words(
    administrator, receiver, owner, outsider, fleet, dns, clock, monkeypatch
):
    [secret] = add(administrator, f"{receiver.origin}/hook").all(".copyable code")
    add(administrator, f"{receiver.origin}/few", topics="case.appealed")
    receiver.subscribe(outsider, "/site", topics=["cases"])

    desk, request = Desk(owner), fleet.crawl(f"{owner.origin}/PRIVATE")
    case = desk.open("PRIVATE")
    complain(report_message="PRIVATE", complainant="private@elsewhere.example")
    case_actions.add_reporter_message(desk.reporter, case, "PRIVATE")
    case_actions.change_status(colleague("ann"), case, "resolved", "PRIVATE")
    case_actions.appeal_case(desk.reporter, case, "PRIVATE")
    monkeypatch.setattr(alerts, "MIN_REPORTERS", 1)
    alerts.create_spike_alert()
    report_reused_ids([(case.uuid, "search")])
    ok(owner.post("/redaction-requests", {"request_uuid": request, "reason": "PRIVATE"}), 201)
    owner.exclude("/PRIVATE")
    world.update_policies(active_since=world.ago(hours=1))
    world.run_job(find_breaches)
    world.claim_of(owner).update(created_at=world.ago())
    holder = member_of(owner)
    holder.get(f"sites/{owner.claim_uuid}/history").press("Send", since="1 Jan 2020", reason="PRIVATE")
    prove(add_site(member_of(outsider), "example.org"), dns)
    prove(holder.get().follow("Someone else"), dns)
    type(case).objects.update(due_at=world.ago(hours=1), remind_at=world.ago(hours=1))
    for _ in range(2):
        send_due_reminders()

    sent = bodies(receiver)
    assert sorted(body["type"] for body in sent) == sorted([*StaffEventType.values, "case.deadline_missed"])
    for message in receiver.messages:
        assert b"private" not in message.body.lower()
        if message.path == "/hook":
            assert administrator.get(message.verified(secret)["data"]["url"]).status == 200
    assert [body["data"]["uuid"] for body in bodies(receiver, "/few")] == [str(case.uuid)]
    assert bodies(receiver, "/site") == []


def test_in_slack_a_fact_can_neither_mention_nor_link(administrator, receiver):
    page = add(administrator, f"{receiver.origin}/hook", "slack")
    assert "secret" not in page.text
    page.press("Send a test")
    job = "<!channel> @here <https://evil.example|*click*> :x: " + "&" * 3000
    announce_to_staff(StaffEventType.SPIKE, Webhook.objects.get().uuid, "https://portal.example/a", job=job)
    test, spike = bodies(receiver)
    assert "fields" not in test["blocks"][0]
    [field] = spike["blocks"][0].pop("fields")
    link = {"type": "mrkdwn", "text": "<https://portal.example/a|A spike of reports>", "verbatim": True}
    assert spike == {
        "text": "A spike of reports",
        "blocks": [{"type": "section", "text": link}],
        "unfurl_links": False,
    }
    assert (field["type"], field["emoji"]) == ("plain_text", False)
    assert field["text"].startswith(
        "Job: &lt;!channel&gt; @here &lt;https://evil.example|*click*&gt; :x: &amp;"
    )
    assert len(field["text"]) <= 2000
    assert '"blocks"' in administrator.get(page.path).follow("alert.spike").text


def test_a_failed_message_is_tried_again_and_a_gone_channel_pauses(administrator, receiver, clock, mailbox):
    add(administrator, f"{receiver.origin}/hook", "slack")
    receiver.reply = lambda path: (429, {"Retry-After": "30"}, b"")
    complain()
    clock.advance(seconds=20)
    assert len(bodies(receiver)) == 1
    receiver.reply = lambda path: (410, {}, b"channel_is_archived")
    clock.advance(seconds=20)
    assert len(bodies(receiver)) == 2
    clock.advance(seconds=1)
    assert "/staff/webhooks/" in mailbox.wait_for(administrator.user.email, "is paused").get_content()


def test_a_former_administrators_webhook_waits_to_be_taken_over(administrator, receiver):
    path = add(administrator, f"{receiver.origin}/hook", "slack").path
    User.objects.filter(pk=administrator.user.pk).update(staff_role="lead")
    complain()
    assert bodies(receiver) == []
    successor = staff_member("administrator", email="next@bots.example.net")
    assert "next@" in successor.get(path).follow("Take it over").press("Take it over").text
    assert len(bodies(receiver)) == 1


def test_only_administrators_reach_the_staffs_webhooks_and_no_others(administrator, receiver, owner):
    ours = add(administrator, f"{receiver.origin}/hook", "slack").path[-36:]
    theirs, _ = receiver.subscribe(owner)
    assert administrator.get(theirs[1:]).status == 404
    assert owner.get(f"/webhooks/{ours}").status_code == 404
    assert member_of(owner).get(f"settings/webhooks/{ours}").status == 404
    lead = staff_member("lead")
    with without_view_permissions():
        assert [lead.get(path).status for path in ("webhooks", f"webhooks/{ours}")] == [403, 403]
        assert (
            lead.post("webhooks/new", url=receiver.origin, format="json", topics="alert.spike").status == 403
        )
    assert "https://" in add(administrator, "http://hooks.example/").errors[0]
    removed = administrator.get(f"webhooks/{ours}/remove").press("Remove webhook")
    assert "no webhooks" in removed.text
