from uuid import UUID, uuid4

from apps.cases import actions, comparison
from apps.cases.models import CannedReply, Case
from apps.core.models import AuditEntry
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, fresh, queries_in
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import ok, refused
from tests.support.waiting import eventually


def test_the_allegation_stands_beside_the_records_and_their_surroundings(desk, outsider, fleet):
    request = fleet.crawl("https://example.org/a?q=1", status=200, source_ip="203.0.113.9", job=MARKUP)
    theirs = Desk(outsider).open(requests=[UUID(fleet.crawl(outsider.origin, job=MARKUP))])
    evidence = [{"kind": "waf_event", "status": 403, "source_ip": "203.0.113.9", MARKUP: MARKUP}]
    case, neighbour = desk.open(MARKUP, requests=[UUID(request)], evidence=evidence), desk.open()
    me = staff_member()
    page = eventually(lambda: (seen := me.get(f"cases/{case.uuid}")).all("aside tbody tr") and seen)
    assert page.all("aside tbody tr") == ["other.example 1"]
    assert page.all(".comparison mark") == ["403", "200"]
    assert "Address 203.0.113.9 203.0.113.9" in page.all(".comparison tr")
    assert page.all("figcaption") == ["Requests to https://example.org"]
    assert f"{theirs.reference} Something else Received Same job" in page.text
    assert f"{neighbour.reference} Something else Received Same site" in page.text
    assert "2 requests to 2 origins" in page.follow("All origins of this job").text
    assert request in page.follow("List these requests").text
    read = AuditEntry.objects.filter(event="records.read_by_staff", subject=str(case.uuid)).first()
    assert (read.actor, read.detail) == (f"staff:{me.user.uuid}", {"sites": ["https://example.org"]})

    form = page.follow("Stop crawling an origin or path")
    [button] = form.all("main form button")
    form.press(button, reason="Reported.")
    assert "example.org" in me.get(f"cases/{case.uuid}").all("aside a[href^='/staff/blocks/']")[0]


def test_a_block_names_a_case_that_exists(desk, fleet, staff):
    block = {"origin": desk.origin, "scope": {"type": "origin"}, "reason": "Reported."}
    problem = refused(staff.post("/blocks", block | {"report_uuid": str(uuid4())}), 400, "invalid")
    assert problem["errors"][0]["pointer"] == "#/report_uuid"
    assert staff.list_all("/blocks") == []
    ok(staff.post("/blocks", block | {"report_uuid": str(desk.open().uuid)}), 201)


def test_what_counts_as_a_difference(desk, fleet):
    at = world.ago(hours=3)
    request = fleet.crawl("https://example.org/a?q=1", at, status=200, source_ip="2001:db8::1")
    case = desk.open(requests=[UUID(request)])
    records = list(case.records.all())
    for item, agrees in [
        ({"target": "/a?q=1"}, True),
        ({"url": "http://EXAMPLE.org/a?q=REDACTED"}, None),
        ({"url": "http://EXAMPLE.org/b?q=REDACTED"}, False),
        ({"path": "/a"}, True),
        ({"path": "/b"}, False),
        ({"target": "/a"}, False),
        ({"target": "/a?q=2"}, False),
        ({"url": "https://www.example.org/a?q=1"}, False),
        ({"host": "Example.org:443"}, True),
        ({"host": "www.example.org"}, False),
        ({"method": "get"}, True),
        ({"method": "POST"}, False),
        ({"source_ip": "2001:DB8:0::1"}, True),
        ({"ip": "2001:db8::2"}, False),
        ({"timestamp": world.ago(hours=3, minutes=4).isoformat()}, True),
        ({"timestamp": world.ago().isoformat()}, False),
        ({"status": "200", "request_uuid": request.upper()}, True),
        *(({name: value}, None) for name in ("status", "timestamp", "ip", "url") for value in ("?", [1], {})),
        ({"status": 404, "request_uuid": str(uuid4())}, None),
        ({"status": 404, "request_uuid": 7}, None),
        ({"status": 404, "log_line": 3}, None),
    ]:
        case.evidence = [item]
        verdicts = {
            line.agrees for pair in comparison.compare_with_records(case, records) for line in pair.lines
        }
        assert verdicts | {None} == {agrees, None}, item
    case.evidence, case.origin, case.since = [], "https://www.example.org", world.ago(hours=1)
    assert comparison.compare_with_records(case, records)[0].differences == ["site", "period"]


def test_notes_replies_and_hand_overs_are_told_apart(desk, owner, mailbox):
    case, me, ann = desk.open(), staff_member(), colleague("ann")
    page = me.get(f"cases/{case.uuid}")
    assert page.press("Send to the reporter").errors == ["Message: Write a message, or choose a new status."]
    page = page.press("Take this case").press("Add private note", text=f"Inside {MARKUP}")
    page = page.press("Send to the reporter", message=f"Outside {MARKUP}")
    page = page.press("Send to the reporter", status="investigating")
    page = page.press("Hand over", assignee=ann.user.email, note="Over to you.")
    assert page.all(".entry.private .written") == [f"Inside {MARKUP}", "Over to you."]
    public = [f"Outside {MARKUP}", "We are investigating."]
    assert page.all(".entry.public .written") == public
    assert [entry["message"] for entry in owner.list_all(f"/abuse-reports/{case.uuid}/history")][1:] == public
    assert str(case.uuid) in mailbox.wait_for(ann.user.email, "handed to you").get_content()

    actions.add_reporter_message(desk.reporter, case, "Thanks.")
    mailbox.wait_for(ann.user.email, "has a message")
    assert not mailbox.to(me.user.email, "has a message")
    me.get(page.path).press("No answer needed").press("Hand over", assignee="nobody")
    assert (fresh(case).reporter_replied, fresh(case).assignee) == (False, None)
    auditor = staff_member("auditor")
    assert not auditor.get(page.path).all("main form")
    assert auditor.post(page.path, form="NoteForm", text="Hello").status == 403
    assert me.get(f"cases/{uuid4()}").status == 404


def test_a_stale_form_comes_back_with_what_changed_and_its_text(desk):
    case = desk.open()
    ann, bob = (staff_member(role).get(f"cases/{case.uuid}") for role in ("lead", "triager"))
    ann.press("Take this case").press("Send to the reporter", message="Fixed.", status="resolved")
    for button, fields in (
        ("Take this case", {}),
        ("Hand over", {"assignee": "nobody", "note": "Not mine."}),
    ):
        page = bob.press(button, **fields)
        assert page.status == 409
        assert "lead@bots.example.net took it" in page.all("#missed")[0]
    assert page.all("textarea[name=note]") == ["Not mine."]

    page = bob.press("Send to the reporter", message=MARKUP, status="closed_no_finding")
    assert (page.status, page.all("textarea[name=message]")) == (409, [MARKUP])
    assert "Fixed." in page.all("#missed")[0]
    assert fresh(case).message == "Fixed."
    page.press("Send to the reporter")
    assert (fresh(case).status, fresh(case).message) == ("resolved", MARKUP)
    bob.press("Add private note", text="A note is never stale.")
    assert case.notes.count() == 1


def test_of_people_writing_at_once_one_reply_is_sent_and_every_note_kept(desk, staff):
    case = desk.open()
    pages = [
        staff_member("triager", email=f"p{n}@bots.example.net").get(f"cases/{case.uuid}") for n in range(4)
    ]
    answers = world.run_concurrently(
        4, lambda n: pages[n].press("Send to the reporter", message=f"Reply {n}")
    )
    assert sorted(page.status for page in answers) == [200, 409, 409, 409]
    assert all(f"Reply {n}" in page.text for n, page in enumerate(answers))
    world.run_concurrently(
        4, lambda n: ok(staff.post(f"/cases/{case.uuid}/notes", {"text": f"word{n}"}), 201)
    )
    shown = ok(staff.get(f"/cases/{case.uuid}"))
    assert (len(shown["history"]), len(shown["notes"]), shown["revision"]) == (2, 4, 7)
    assert shown["history"][1]["author"].startswith("p")
    assert len(staff.list_all("/cases", q="word0 word1 word2 word3")) == 1
    for path, body in (
        ("replies", {"message": "a"}),
        ("status", {"status": "resolved"}),
        ("assignee", {"assignee": None}),
        ("read", {}),
    ):
        refused(staff.post(f"/cases/{case.uuid}/{path}", body | {"revision": 5}), 409, "stale")


def test_leads_keep_canned_replies_that_anyone_inserts_without_scripts(desk):
    lead, triager = staff_member(), staff_member("triager")
    assert triager.get("cases/canned-replies/new").status == 403
    form = lead.get("cases/canned-replies").follow("Add a reply")
    editing = form.press("Save", title=MARKUP, text="We slowed down.").follow("Change or delete")
    assert "no other reply has" in form.press("Save", title=MARKUP.upper(), text="a").errors[0]
    editing.press("Save", text=f"We stopped. {MARKUP}")
    stale = editing.press("Save", text="We paused.")
    assert "We stopped." in stale.text
    assert stale.all("textarea") == ["We paused."]

    case, canned = desk.open(), CannedReply.objects.get()
    page = triager.get(f"cases/{case.uuid}").press(
        "Insert", canned=str(canned.uuid), message="Hello.", status="resolved"
    )
    assert fresh(case).revision == case.revision
    page.press("Send to the reporter")
    assert (fresh(case).status, fresh(case).message) == ("resolved", f"Hello.\n\nWe stopped. {MARKUP}")
    assert "We paused." in stale.press("Save").text
    assert triager.post(editing.path, form="DeleteCannedReplyForm").status == 403
    assert "There are none yet" in editing.press("Delete").text


def test_a_long_case_makes_no_more_queries_and_is_paged(desk, monkeypatch, paused):
    case, me = desk.open(), staff_member()
    actions.add_private_note(colleague("ann"), case, "First")
    few = queries_in(lambda: me.get(f"cases/{case.uuid}"))
    for number in range(3):
        actions.add_private_note(colleague(f"p{number}"), case, f"Note {number}")
    assert queries_in(lambda: me.get(f"cases/{case.uuid}")) == few
    monkeypatch.setattr("apps.cases.views.staff.case.REVISIONS_SHOWN", 2)
    page = me.get(f"cases/{Case.objects.get().uuid}")
    assert page.all(".timeline .written") == ["Note 1", "Note 2"]
    assert page.follow("came earlier").all(".timeline .written") == ["First", "Note 0"]
