"""A marker is planted in everything that only staff may read, and looked for wherever a tenant can look."""

import io
import zipfile
from uuid import UUID

from apps.accounts.models import User
from apps.cases.correspondence import get_complaint_url, get_reply_address, make_tag
from apps.cases.models import Attachment
from apps.records.models import QueuedBatch
from tests.portal import world
from tests.portal.inbox.letters import receive
from tests.portal.inbox.routes import attach_file
from tests.portal.routing import all_routes
from tests.portal.tour import tour
from tests.portal.visitors import Visitor, member_of, staff_member
from tests.support.clients import Applicant, ok
from tests.support.waiting import eventually

MARK = "zqmark"
FIELDS = [
    *("job", "note", "handover", "canned", "title", "summary", "block", "lift"),
    *("staff", "colleague", "challenger", "complaint"),
    *("file", "mailed", "waiting", "bounced"),
    *("subject", "main", "duplicate"),
]
STAFF_ADDRESS = "198.51.100.77"


def marked(field):
    assert field in FIELDS
    return f"{MARK}{field}"


def work_the_desks(lead, owner, fleet, stranger, dns):
    """Returns the ids that the site API's paths take."""
    request = fleet.crawl("https://example.org/admin", job=marked("job"), source_ip="203.0.113.9")
    case = owner.report(request)[-36:]
    api = world.add_staff(f"{marked('colleague')}@bots.example.net", "lead")
    ok(api.post(f"/cases/{case}/notes", {"text": marked("note")}), 201)
    ok(api.post(f"/cases/{case}/assignee", {"assignee": lead.user.email, "note": marked("handover")}))
    lead.get("cases/canned-replies/new").press("Save", title=marked("canned"), text="Thank you.")
    complaint = {"origin": "example.org", "type": "other", "report_message": marked("complaint")}
    Visitor().get("/complaint").press("Send", complainant="a@b.example", **complaint)

    incident = lead.get("incidents/new").press(
        "Open the incident", title=marked("title"), summary=marked("summary"), job=marked("job")
    )
    incident = incident.press("Attach the chosen")
    incident.follow("Post a notice").press("Post", text="We are sorry.")
    incident.follow("Reply to all").press("Preview", message="Fixed.", status="resolved").press("Send to")
    ok(owner.post(f"/abuse-reports/{case}/appeal", {"message": "It is not."}))
    block = lead.get(f"blocks/new?url=https://example.org/admin&case={case}")
    block.press("Stop crawling", reason=marked("block")).press("Lift", reason=marked("lift"))

    exclusion = owner.exclude("/admin")
    owner.wait_for_status(exclusion, "active")
    asked = ok(owner.post("/redaction-requests", {"request_uuid": request, "reason": "Private."}), 201)
    ok(
        api.post(
            f"/redaction-requests/{asked['redaction_request_uuid']}/decision",
            {"grant": False, "message": "No."},
        )
    )
    challenger = Applicant(stranger, owner.origin, contact_email=f"{marked('challenger')}@buyer.example")
    challenger.publish(dns)
    challenger.verify()
    eventually(lambda: not QueuedBatch.objects.exists())
    return asked | {
        "request_uuid": request,
        "report_uuid": case,
        "exclusion_uuid": exclusion[-36:],
        "origin_uuid": owner.claim_uuid,
        "token_uuid": owner.token_uuid,
        "dispute_uuid": owner.claim()["disputes"][0]["dispute_uuid"],
    }


def send_mail_and_files(lead, case):
    """Returns the id of a file that the reporter may have."""
    private = [("attachments", (f"{marked('file')}.txt", marked("file").encode()))]
    lead.get(f"cases/{case}").press("Add private note", text="See.", files=private)
    assert receive(marked("mailed") + " example.org", files=[(MARK, MARK.encode())]).case
    waiting = receive(marked("waiting"), Subject=marked("waiting"), Precedence="bulk", files=[(MARK, b"x")])
    lead.get(f"inbox/{waiting.uuid}").press("Add to the case", case=case)
    thread = f"References: <thread.{make_tag(UUID(case))}@bots.example.net>"
    receive(f"{marked('bounced')}\n{thread}", From="mailer-daemon@example.org")
    return attach_file(case)


def merge_both_ways(lead, owner):
    """Merges a stranger's case into one of the owner's, and another of the owner's into a stranger's.

    Returns the stranger's reference for each of the owner's ids.
    """
    merged = {}
    for role in ("duplicate", "main"):
        text, address = marked(role), f"{marked(role)}@{MARK}.example"
        theirs = receive(text, From=address, Subject=text, files=[(text, text.encode())]).case
        ours = owner.report(origin=owner.origin, since="2026-01-01T00:00Z", report_message="OWNERS")[-36:]
        duplicate, main = (theirs.uuid, ours) if role == "duplicate" else (ours, theirs.uuid)
        page = lead.get(f"cases/{duplicate}").press("Merge this case", into=str(main))
        page.press("Save the subject", subject=marked("subject"))
        receive(f"{text} again", From=address, To=get_reply_address(theirs))
        ok(owner.post(f"/abuse-reports/{ours}/messages", {"message": "OWNERS"}), 201)
        lead.get(page.path).press(
            "Send to the reporter", message="Done: {{reference}}, {{site}}.", status="resolved"
        )
        assert ok(owner.get(f"/abuse-reports/{ours}"))["message"] == f"Done: {ours[:8]}, example.org."
        their_page = Visitor().get(get_complaint_url(theirs)).text
        assert f"Done: {theirs.reference}" in their_page
        assert [
            each for each in ("OWNERS", "example.org", ours[:8], marked("subject")) if each in their_page
        ] == []
        merged[ours] = theirs.reference
    return merged


def api_answers(owner, ids):
    for route, view in all_routes():
        # An authorization opens only to its applicant.
        for_sites = route.startswith("/ucap/v1/") and "{authorization_uuid}" not in route
        if for_sites and "GET" in view().allowed_methods:
            yield route, str(ok(owner.get(route.removeprefix("/ucap/v1").format(**ids))))
    yield "verify", str(owner.check({"request_uuid": ids["request_uuid"]}))


def test_no_tenant_finds_what_is_for_staff(owner, fleet, stranger, dns, mailbox, receiver):
    member = member_of(owner)
    lead = staff_member("administrator", email=f"{marked('staff')}@bots.example.net")
    lead = Visitor(lead.user, lead.home, address=STAFF_ADDRESS)
    webhook, _ = receiver.subscribe(owner)
    merged = merge_both_ways(lead, owner)
    merged_pages = [f"cases/{uuid}" for uuid in merged]
    for uuid in merged:
        mailbox.wait_for(owner.email, f"resolved (case {uuid[:8]})")
    ids = work_the_desks(lead, owner, fleet, stranger, dns) | {"webhook_uuid": webhook[-36:]}
    ids["attachment_uuid"] = send_mail_and_files(lead, ids["report_uuid"])
    private = Attachment.objects.filter(note__isnull=False)
    for uuid in private.values_list("pk", flat=True):
        assert member.get(f"cases/{ids['report_uuid']}/files/{uuid}").status == 404
        assert owner.get(f"/abuse-reports/{ids['report_uuid']}/attachments/{uuid}").status_code == 404
    assert len(private) == 2
    mailbox.wait_for(owner.email, "control")
    eventually(lambda: any(event.startswith("dispute") for event in receiver.types()))
    ids["delivery_uuid"] = owner.list_all(f"{webhook}/deliveries")[0]["delivery_uuid"]
    member.get("log-checks").press("Check", text=ids["request_uuid"])

    export = zipfile.ZipFile(io.BytesIO(member.get("settings/data").press("Download").response.content))
    seen = {
        "pages": {
            page.path: page.response.text
            for page in (*tour(member, "", "/bot", "/status", each=3), *map(member.get, merged_pages))
        },
        "API answers": dict(api_answers(owner, ids))
        | {uuid: str(owner.list_all(f"/abuse-reports/{uuid}/history")) for uuid in merged},
        "export": {name: f"{name} {export.read(name).decode()}" for name in export.namelist()},
        "mail": {
            number: f"{mail.items()} {mail.get_content()}"
            for number, mail in enumerate(mailbox.messages)
            if mail["To"] in (owner.email, member.user.email)
        },
        "webhooks": {number: str(message) for number, message in enumerate(receiver.messages)},
    }
    secrets = [
        MARK,
        STAFF_ADDRESS,
        *merged.values(),
        *map(str, User.objects.exclude(staff_role="").values_list("uuid", flat=True)),
    ]
    for kind, texts in seen.items():
        assert any(ids["report_uuid"] in text for text in texts.values()), f"The case is in no {kind}."
        assert [(name, each) for name, text in texts.items() for each in secrets if each in text] == []

    for_staff = " ".join(page.text for page in tour(lead, "", "?view=all", within="/staff/", each=2))
    for_staff += " ".join(lead.get(path).text for path in merged_pages)
    assert [field for field in FIELDS if marked(field) not in for_staff] == []
