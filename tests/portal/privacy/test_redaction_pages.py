from apps.accounts.authentication import StaffCaller
from apps.cases import actions as cases
from apps.cases.models import Case
from apps.logchecks.models import Line
from apps.privacy.models import RedactionRequest
from apps.tenants.models import Membership, Tenant
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import ok


def test_a_member_asks_and_a_lead_decides(clock, owner, outsider, fleet, mailbox):
    uuid = fleet.crawl("https://example.org/MARKER")
    member, lead = member_of(owner, "member"), staff_member()
    form = member.get(f"redactions/new?request={uuid}")
    assert form.press("Send request").errors == ["Why should it be removed?: Say why it should be removed."]
    assert "Pending" in form.press("Send request", reason=MARKUP).text

    review = lead.get("redactions").follow("Request ")
    assert MARKUP in review.text
    triager = staff_member("triager")
    assert not triager.get(review.path).all("main button")
    assert triager.post(review.path, grant="yes", message="Yes.").status == 403
    assert "no pending requests" in review.press("Send decision", grant="yes", message=MARKUP).text
    assert "already granted" in review.press("Send decision", grant="no", message="No.").errors[0]
    assert ok(owner.get(f"/requests/{uuid}"))["redacted"]
    assert f"Granted {MARKUP}" in member.get("redactions").text
    assert f"{member.home}redactions" in mailbox.wait_for(owner.email, "was granted").get_content()
    assert MARKUP in mailbox.wait_for(member.user.email, "was granted").get_content()

    assert "Granted" not in member_of(outsider).get("redactions").text
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    assert "Granted" not in member.get("redactions").text


def test_only_what_is_yours_can_be_named(owner, outsider, fleet):
    uuid = fleet.crawl("https://example.org/")
    case, foreigner = owner.report(uuid)[-36:], member_of(outsider)
    for query in (f"request={uuid}", f"case={case}"):
        page = foreigner.get(f"redactions/new?{query}").press("Send request", reason="Please.")
        assert "We cannot find" in page.errors[0]
    assert "whole id" in foreigner.get("redactions/new").press("Send", uuid=MARKUP, reason="x").errors[0]
    assert member_of(owner, "read_only").get("redactions/new").status == 403


def test_staff_redact_directly(fleet):
    uuid = fleet.crawl("https://nobody.example/MARKER")
    form = staff_member().get("redactions").follow("Redact for someone else")
    assert form.press("Redact", uuid=uuid).errors
    assert "is redacted" in form.press("Redact", uuid=uuid, sure="on").text
    assert "MARKER" not in world.dump_database()
    assert staff_member("triager").get("redactions/new").status == 403


def test_a_redaction_reaches_log_checks_evidence_and_replies(clock, owner, fleet, staff):
    uuid = fleet.crawl("https://example.org/MARKER")
    line = {"request_uuid": uuid, "url": "https://example.org/MARKER/else", "source_ip": "192.0.2.40"}
    at = f"{clock.now:%d/%b/%Y:%H:%M:%S}"
    logged = f'192.0.2.40 - - [{at} +0000] "GET /MARKER/else HTTP/1.1" 200 1 "-" "-" "{uuid}"'
    member_of(owner).get("log-checks").press("Check", text=logged)
    assert "MARKER" in str(Line.objects.values())
    case = owner.report(uuid, evidence=[line, {"url": "/kept"}])
    ok(staff.post("/redactions", {"request_uuid": uuid}), 204)
    assert not [text for text in ("marker", "192.0.2.40") if text in world.dump_database().lower()]
    assert ok(owner.get(case))["evidence"][1] == {"url": "/kept"}

    cases.reply_to_case(StaffCaller(staff_member().user, None), Case.objects.get(), "About MARKER")
    ok(staff.post("/redactions", {"report_uuid": case[-36:]}), 204)
    assert "marker" not in world.dump_database().lower()


def test_a_decision_is_not_mailed_to_a_former_owner(clock, owner, fleet, mailbox):
    wish = {"request_uuid": fleet.crawl("https://example.org/"), "reason": "Please."}
    asked = ok(owner.post("/redaction-requests", wish), 201)["redaction_request_uuid"]
    Tenant.objects.update(contact_email="safe@example.net")
    ok(owner.delete(f"/origins/{owner.claim_uuid}"), 204)
    staff_member().get(f"redactions/{asked}").press("Send decision", grant="no", message="About the site.")
    mailbox.wait_for("safe@example.net", "has ended")
    assert not mailbox.to("safe@example.net", "was refused")


def test_of_the_members_only_the_one_who_asked_is_told_and_only_while_a_member(clock, owner, fleet, mailbox):
    asker, leaver, other = (member_of(owner, "member", email=f"{name}@example.net") for name in "abc")
    uuid = fleet.crawl("https://example.org/")
    for member in (asker, leaver):
        member.get(f"redactions/new?request={uuid}").press("Send request", reason="Please.")
    Membership.objects.filter(user=leaver.user).delete()
    for asked in RedactionRequest.objects.all():
        staff_member().get(f"redactions/{asked.uuid}").press("Send decision", grant="no", message="No.")
    clock.advance(seconds=1)
    told = [len(mailbox.to(each.user.email, "was refused")) for each in (asker, leaver, other)]
    assert told == [1, 0, 0]
