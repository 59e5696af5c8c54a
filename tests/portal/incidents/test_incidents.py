from datetime import timedelta
from functools import partial
from threading import Event

import pytest
from django.db import connection
from django.db.models import F
from django.test import override_settings

from apps.cases.actions import bulk
from apps.cases.actions import staff as staff_actions
from apps.cases.models import Case
from apps.core.models import AuditEntry
from apps.exclusions.models import Breach, Policy
from apps.exclusions.tasks import find_breaches
from apps.incidents import actions, replies, tasks
from apps.incidents.models import Alert, Incident
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, queries_in
from tests.portal.visitors import MARKUP, Visitor, staff_member
from tests.support.clients import enroll, ok
from tests.support.waiting import eventually

JOB = "deploy-41"


@pytest.fixture
def lead(clock):
    return staff_member("lead")


@pytest.fixture
def reports(lead, owner, outsider, fleet):
    """Two sites report one job, which also touched a third."""
    fleet.crawl("https://silent.example/", job=JOB)
    return [site.report(fleet.crawl(f"{site.origin}/admin", job=JOB)) for site in (owner, outsider)]


@pytest.fixture
def incident(lead, reports):
    page = lead.get("incidents").follow("Open an incident")
    return page.press("Open the incident", title=MARKUP, summary=MARKUP, job=JOB).press("Attach the chosen")


def raise_alerts(clock, **period):
    clock.advance(**period)
    world.run_job(tasks.raise_alerts)


def test_a_job_finds_every_site_affected_and_their_cases(lead, reports, fleet, stranger, dns):
    unrelated = world.backdate_claim(enroll(stranger, dns, "https://calm.example"), days=1)
    unrelated.report(fleet.crawl("https://calm.example/", job="nightly"))
    world.run_job(find_breaches)
    page = lead.get(f"incidents/new?job={JOB}").press("Open the incident", title="Bad deploy")
    assert "3 sites affected" in page.text
    assert "https://silent.example" in page.text
    assert "calm.example" not in page.text
    page = page.press("Attach the chosen")
    assert "2 cases attached" in page.text
    assert "may belong" not in page.text
    assert "1 case attached" in page.press("Detach", case=reports[0][-36:]).text
    assert page.press("Detach").errors == ["Choose at least one case."]


@pytest.mark.requirement("ABU-7")
def test_one_reply_reaches_each_reporter_alone(incident, reports, owner, outsider, mailbox, clock):
    preview = incident.follow("Reply to all").press("Preview", message=MARKUP, status="resolved")
    assert ok(owner.get(reports[0]))["status"] == "received"
    assert "Replied to 2 cases" in preview.press("Send to 2 cases").text
    preview.press("Send to 2 cases")
    clock.advance(seconds=1)
    for site, report, other in ((owner, reports[0], "other.example"), (outsider, reports[1], "example.org")):
        history = site.get(f"{report}/history")
        assert [(each["status"], each["message"]) for each in ok(history)["results"]][1:] == [
            ("resolved", MARKUP)
        ]
        [mail] = [
            each
            for each in mailbox.messages
            if report[-36:] in each.get_content() and MARKUP in each.get_content()
        ]
        assert other not in history.text + mail.as_string()


@pytest.mark.parametrize("slip", ["See OTHER.example.", "https://www.example.org/admin", "{case}"])
def test_words_for_everyone_may_not_name_a_reporter(incident, reports, slip):
    slip = slip.format(case=reports[0][-36:])
    for page in (
        incident.follow("Reply to all").press("Preview", message=slip),
        incident.follow("Post a notice").press("Post", text=slip),
    ):
        assert "would tell others who reported" in page.errors[0]
        assert page.all("textarea") == [slip]
        assert "Send to" not in page.text


def test_only_what_was_previewed_is_sent(incident, reports, owner):
    preview = incident.follow("Reply to all").press("Preview", message="Fixed.")
    assert "changed after the preview" in preview.press("Send to", message="Not fixed.").errors[0]
    ok(owner.post(f"{reports[0]}/messages", {"message": "It is back."}), 201)
    again = preview.press("Send to")
    assert "changed after the preview" in again.errors[0]
    assert "Reporter replied" in again.text
    assert not Case.objects.filter(message__contains="ixed").exists()
    assert "Replied to 2 cases" in again.press("Send to").text


def test_a_case_that_changes_during_the_sending_stops_all_of_it(incident, reports, monkeypatch):
    Case.objects.filter(pk=reports[0][-36:]).update(status="investigating")
    preview = incident.follow("Reply to all").press("Preview", message="Fixed.", status="investigating")
    close = bulk.close_cases

    def overtaken(*arguments, **options):
        Case.objects.filter(pk=reports[1][-36:]).update(revision=F("revision") + 1)
        return close(*arguments, **options)

    monkeypatch.setattr(bulk, "close_cases", overtaken)
    assert "nothing was sent" in preview.press("Send to").errors[0]
    assert not Case.objects.filter(message="Fixed.").exists()


def test_closed_and_unverified_cases_are_left_out(incident, lead, reports):
    Case.objects.filter(pk=reports[0][-36:]).update(status="resolved")
    Case.objects.filter(pk=reports[1][-36:]).update(tenant=None, complainant="a@b.example")
    form = incident.follow("Reply to all")
    assert "unverified ones are left out" in form.press("Preview", message="Fixed.").errors[0]
    assert "Send to 1 case" in form.press("Preview", message="Fixed.", include_unverified="on").text
    Case.objects.update(status="resolved")
    assert form.press("Preview", message="Fixed.").errors == ["This incident has no open case to reply to."]


def test_a_notice_is_public_until_a_lead_takes_it_down(incident):
    assert staff_member("triager").post(f"{incident.path}/notice", text="Ours.").status == 403
    page = incident.follow("Post a notice").press("Post", text=f"Sorry {MARKUP}")
    assert f"Sorry {MARKUP}" in Visitor().get("/bot").text
    assert JOB not in Visitor().get("/bot").text + Visitor().get("/status").text
    assert page.press("Close").errors == ["Take its notice off the bot page first."]
    page = page.follow("Replace or remove").press("Take it down")
    assert "Sorry" not in Visitor().get("/bot").text
    assert "Sorry" in Visitor().get("/status").text
    page.follow("Post a notice").press("Erase")
    assert "Sorry" not in Visitor().get("/status").text


def test_two_people_editing_lose_nothing(incident):
    mine, theirs = incident.follow("Edit"), staff_member("triager").get(f"{incident.path}/edit")
    theirs.press("Save", summary="Their finding")
    refused = mine.press("Save", summary="My finding")
    assert refused.status == 409
    assert "Their finding" in refused.text
    assert refused.all("textarea") == ["My finding"]
    assert "Both findings" in refused.press("Save", summary="Both findings").text


def test_attaching_moves_a_case_and_is_bounded(incident, lead, reports, monkeypatch):
    page = lead.get(f"incidents/attach?case={reports[0][-36:]}")
    assert "Moves from" in page.text
    assert "Enter a title" in page.press("Attach").errors[0]
    assert "1 case attached" in page.press("Attach", title="Another cause").text
    assert "1 case attached" in lead.get(incident.path).text
    monkeypatch.setattr(actions, "MAX_CASES", 1)
    assert "at most 1" in page.press("Attach", incident=incident.path[-36:]).errors[0]
    assert "not a case" in lead.get("incidents/attach?case=1").text


def test_an_auditor_reads_and_changes_nothing(incident):
    auditor = staff_member("auditor")
    assert not auditor.get(incident.path).all("main button")
    assert auditor.post(incident.path, step="close").status == 403
    assert not AuditEntry.objects.filter(event__startswith="incident.", tenant__isnull=False).exists()


def test_many_reporters_are_a_spike_and_one_is_not(lead, owner, fleet, stranger, dns, mailbox, clock):
    for _ in range(6):
        owner.report(fleet.crawl("https://example.org/", job="nightly"))
    raise_alerts(clock, seconds=1)
    assert not Alert.objects.exists()
    raise_alerts(clock, hours=2)
    for number in range(5):
        site = enroll(stranger, dns, f"https://site-{number}.example")
        site.report(fleet.crawl(f"{site.origin}/", job=JOB))
    for _ in range(2):
        raise_alerts(clock, minutes=1)
    page = lead.get("incidents")
    assert page.all("nav .tag") == ["1 alert"]
    assert "5 reporters wrote in the hour" in page.text
    assert JOB in page.text
    assert len([mail for mail in mailbox.messages if "spike" in mail["Subject"]]) == 1
    assert not page.press("Dismiss").all("nav .tag")


def test_breaches_gather_in_one_alert_until_it_is_dismissed(lead, owner, fleet, clock):
    owner.exclude("/a")

    def breach():
        Breach.objects.create(
            policy=Policy.objects.get(), request_uuid=fleet.crawl(owner.origin), timestamp=clock.now
        )
        raise_alerts(clock, seconds=30)
        return lead.get("incidents")

    breach()
    page = breach()
    assert "2 requests broke" in page.text
    page.press("Dismiss")
    assert "1 request broke" in breach().text


def test_a_closed_incident_is_kept_as_long_as_cases_are(incident, clock):
    incident.press("Close")
    with override_settings(UCAP_CASE_RETENTION_DAYS=2):
        for kept in (True, False):
            clock.now += timedelta(hours=30)
            actions.delete_expired()
            assert Incident.objects.exists() == kept
    assert Case.objects.count() == 2


def test_lists_take_as_many_queries_however_long(incident, lead, owner, fleet):
    def counts():
        chosen = "&".join(f"case={case.pk}" for case in Case.objects.all())
        reply = lead.get(f"{incident.path}/reply")
        return [
            *(
                queries_in(partial(lead.get, path))
                for path in ("incidents", incident.path, f"incidents/attach?{chosen}")
            ),
            queries_in(partial(reply.press, "Preview", message="Fixed.", status="resolved")),
        ]

    def report():
        return owner.report(fleet.crawl(f"{owner.origin}/", job=JOB))

    report()
    few = counts()
    for _ in range(2):
        lead.post("incidents/attach", case=report()[-36:], title="Another")
        lead.post(incident.path, case=report()[-36:], step="attach")
        report()
    assert counts() == few


@pytest.mark.skipif(connection.vendor != "postgresql", reason="SQLite has one writer at a time.")
def test_a_reply_to_all_and_a_reply_to_one_do_not_deadlock(owner, monkeypatch):
    """Each needs a case's lock and its reporter's mail quota."""
    desk, ann, bob = Desk(owner), colleague("ann"), colleague("bob")
    kept, moved = desk.open(status="investigating"), desk.open()
    incident, reply = (
        actions.open_incident(ann, title="Deploy"),
        replies.Reply("Sorry.", "investigating", False),
    )
    actions.attach_cases(ann, incident, [kept.pk, moved.pk])
    previewed, halfway, close = (
        replies.preview_reply(ann, incident, reply).fingerprint,
        Event(),
        bulk.close_cases,
    )

    def close_once_the_other_waits(*args, **options):
        halfway.set()
        eventually(someone_waits)
        return close(*args, **options)

    def someone_waits():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted")
            return cursor.fetchone()

    monkeypatch.setattr(bulk, "close_cases", close_once_the_other_waits)
    steps = [
        lambda: actions.send_reply(ann, incident, reply, previewed),
        lambda: halfway.wait(60) and staff_actions.reply_to_case(bob, moved, "Hello."),
    ]
    world.run_concurrently(2, lambda index: steps[index]())
    assert [entry.message for entry in moved.history.order_by("created_at")][1:] == ["Sorry.", "Hello."]
