"""An incident answers each reporter once, and a spike leads to one incident."""

import pytest

from apps.cases.actions import merging
from apps.cases.actions import staff as staff_actions
from apps.core.mail import outbox
from apps.incidents import actions, tasks
from apps.incidents.models import Alert, Incident
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, fresh
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import enroll

WORDS = "We have rolled the deploy back."


@pytest.fixture
def lead(clock):
    return staff_member("lead")


@pytest.fixture
def ann():
    return colleague("ann")


@pytest.fixture
def incident(ann):
    return actions.open_incident(ann, title="Deploy")


def attach(ann, incident, *cases):
    actions.attach_cases(ann, incident, [case.pk for case in cases])
    return cases


def preview(visitor, incident, message=WORDS, **fields):
    return visitor.get(f"incidents/{incident.uuid}/reply").press("Preview", message=message, **fields)


def replies_in(case):
    return [entry.message for entry in case.history.order_by("created_at")][1:]


def count_mails(mailbox):
    world.run_job(outbox.deliver)
    return sum(WORDS in mail.get_content() for mail in mailbox.messages)


def test_a_late_case_is_answered_alone(lead, ann, incident, owner, outsider, mailbox):
    [early] = attach(ann, incident, Desk(owner).open())
    preview(lead, incident).press("Send to")
    [late] = attach(ann, incident, Desk(outsider).open())
    preview(lead, incident).press("Send to")
    assert replies_in(early) == replies_in(late) == [WORDS]
    assert count_mails(mailbox) == 2
    assert "already had" in preview(lead, incident, "In other words.").errors[0]


def test_news_can_go_to_everyone_but_the_same_words_cannot(lead, ann, incident, owner):
    [case] = attach(ann, incident, Desk(owner).open())
    preview(lead, incident).press("Send to")
    assert "already had" in preview(lead, incident, f" {WORDS.upper()}", include_answered="on").errors[0]
    preview(lead, incident, "It is mended.", include_answered="on").press("Send to 1 case")
    assert replies_in(case) == [WORDS, "It is mended."]


def test_a_reporter_with_several_cases_is_mailed_once(lead, ann, incident, owner, mailbox, clock):
    desk = Desk(owner)
    kept, moved, late = desk.open(status="investigating"), desk.open(), desk.open()
    complaints = [desk.open(tenant=None, complainant="one@elsewhere.example") for _ in range(2)]
    attach(ann, incident, kept, moved, *complaints)
    clock.advance(minutes=1)
    preview(lead, incident, status="investigating", include_unverified="on").press("Send to")
    assert count_mails(mailbox) == 2
    attach(ann, incident, late)
    preview(lead, incident, status="resolved").press("Send to")
    assert count_mails(mailbox) == 2
    assert [replies_in(case) for case in (kept, moved, late, *complaints)] == [[WORDS]] * 5
    assert fresh(late).status == "resolved"

    # A report made after the reply is a new question.
    clock.advance(minutes=1)
    attach(ann, incident, desk.open())
    preview(lead, incident).press("Send to")
    assert count_mails(mailbox) == 3


@pytest.mark.parametrize("status", ["", "resolved"])
def test_a_merged_case_is_answered_once_attached_or_not(lead, ann, incident, owner, outsider, status):
    main, attached, unattached = Desk(owner).open(), Desk(outsider).open(), Desk(outsider).open()
    for duplicate in (attached, unattached):
        merging.merge_case(ann, duplicate, main)
    attach(ann, incident, main, attached)
    page = preview(lead, incident, status=status)
    page.press("Send to 3 cases")
    cases = [fresh(case) for case in (main, attached, unattached)]
    assert [replies_in(case) for case in cases] == [[WORDS]] * 3
    assert page.all("[data-label=Afterwards]") == [case.get_status_display() for case in cases]


def test_what_was_sent_is_kept_and_shown_to_a_colleague(lead, ann, incident, owner):
    [case] = attach(ann, incident, Desk(owner).open())
    mine = preview(lead, incident, "My own words.")
    sent = preview(staff_member("triager"), incident, MARKUP).press("Send to")
    refused = mine.press("Send to")
    for page in (sent, refused):
        assert MARKUP in page.text
        assert "triager@bots.example.net" in page.text
    assert refused.all("textarea") == ["My own words."]
    assert replies_in(case) == [MARKUP]


def test_the_preview_shows_a_colleagues_reply_in_one_case(lead, ann, incident, owner):
    [case] = attach(ann, incident, Desk(owner).open())
    staff_actions.reply_to_case(ann, case, "I have looked at yours.")
    [row] = preview(lead, incident).all("tbody tr")
    assert "I have looked at yours." in row
    assert ann.user.email in row


@pytest.fixture
def spike(lead, stranger, dns, clock):
    """Five organisations report, and alerts are raised. Returns their cases."""
    desks = [Desk(enroll(stranger, dns, f"https://site-{number}.example")) for number in range(5)]

    def report():
        cases = [desk.open() for desk in desks]
        clock.advance(minutes=1)
        world.run_job(tasks.raise_alerts)
        return cases

    return report


def test_two_people_open_one_incident_for_an_alert(lead, spike):
    spike()
    mine, theirs = (
        person.get("incidents").follow("Open an incident for this")
        for person in (lead, staff_member("triager"))
    )
    theirs.press("Open the incident", title="Theirs")
    assert "Theirs" in mine.press("Open the incident", title="Mine").errors[0]
    assert Incident.objects.count() == 1
    assert "Open an incident for this" not in lead.get("incidents").text


@pytest.mark.parametrize("link", ["job", "case"])
def test_an_alert_leads_to_the_incident_that_is_already_open(lead, ann, incident, spike, link):
    cases = spike()
    if link == "job":
        Alert.objects.update(job="deploy-41")
        Incident.objects.update(job="deploy-41")
    else:
        attach(ann, incident, cases[0])
    page = lead.get("incidents")
    assert "Open an incident for this" not in page.text
    assert page.follow("Go to its incident").path.endswith(str(incident.uuid))


def test_unverified_complaints_neither_raise_a_spike_nor_mask_one(owner, spike, clock, monkeypatch):
    # With this baseline, five earlier reports would make five more look usual.
    monkeypatch.setattr("apps.incidents.alerts.TIMES_USUAL", 200)
    for _ in range(2):
        for number in range(5):
            Desk(owner).open(tenant=None, complainant=f"{number}@elsewhere.example")
        clock.advance(minutes=1)
        world.run_job(tasks.raise_alerts)
        assert not Alert.objects.exists()
        clock.advance(minutes=45)
    spike()
    assert Alert.objects.get().count == 5
