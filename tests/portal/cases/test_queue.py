import random
from uuid import UUID

from django.conf import settings

from apps.cases import actions, full_text, queue, search, sqlite_plans, tasks
from apps.cases.models import Case
from apps.core.api import pagination
from apps.incidents.models import Incident
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague, fresh, listed, queries_in, references
from tests.portal.visitors import MARKUP, staff_member
from tests.support.clients import ok


def test_views_and_filters_agree_on_the_page_and_in_the_api(desk, outsider, fleet, staff):
    me, ann = staff_member(), colleague("ann")
    late = desk.open(MARKUP, due_at=world.ago(hours=1), created_at=world.ago(days=8))
    soon = desk.open(type="impersonation", due_at=world.ago(hours=-1), assignee=me.user)
    crawled = Desk(outsider).open(requests=[UUID(fleet.crawl(outsider.origin))], assignee=ann.user)
    closed = desk.open()
    actions.change_status(ann, closed, "resolved", "")
    actions.add_reporter_message(desk.reporter, closed, "Thanks.")
    actions.add_private_note(ann, soon, "Looking.")
    incident = Incident.objects.create(title="A bad deploy")
    incident.case_links.create(case=soon)
    for query, expected in [
        ({"view": "open"}, [late, soon, crawled]),
        ({"view": "mine"}, [soon]),
        ({"view": "unassigned"}, [late]),
        ({"view": "replied"}, [closed]),
        ({"view": "due_soon"}, [soon]),
        ({"view": "overdue"}, [late]),
        ({"view": "all"}, [closed, crawled, soon, late]),
        ({"status": "resolved"}, [closed]),
        ({"type": "impersonation"}, [soon]),
        ({"crawler_class": "search"}, [crawled]),
        ({"origin": "OTHER.example"}, [crawled]),
        ({"origin": "*.example.org", "view": "open"}, [late, soon]),
        ({"assignee": "ANN@bots.example.net", "view": "all"}, [closed, crawled]),
        ({"assignee": "nobody", "view": "open"}, [late]),
        ({"assignee": "gone@bots.example.net"}, []),
        ({"incident": incident.uuid, "view": "all"}, [soon]),
        ({"turn": "reporter"}, []),
        ({"view": "open", "sort": "newest"}, [crawled, soon, late]),
        ({"view": "all", "sort": "oldest"}, [late, soon, crawled, closed]),
        ({"view": "all", "sort": "active"}, [soon, closed, crawled, late]),
        ({"view": "open", "sort": "quiet"}, [late, crawled, soon]),
        ({"view": "all", "sort": "due"}, [closed, crawled, soon, late]),
        ({"age": "over_7d"}, [late]),
        ({"age": "under_1h", "view": "open", "type": "other"}, [crawled]),
    ]:
        page = me.get("?" + "&".join(f"{name}={value}" for name, value in query.items()))
        assert listed(page) == references(*expected), query
        assert [row["report_uuid"][:8] for row in staff.list_all("/cases", limit=2, **query)] == listed(page)
    page = me.get()
    assert page.all(".tabs a") == [
        "Open 3",
        "Mine 1",
        "Unassigned 1",
        "Reporter replied 1",
        "Due soon 1",
        "Overdue 1",
        "All",
    ]
    assert MARKUP in page.text
    assert page.all("[name=incident] option") == ["Any", "A bad deploy"]
    page = page.press("Search", type="impersonation").follow("Mine").follow(soon.reference)
    assert page.tree.cssselect("a.back")[0].get("href") == "/staff/?view=mine&type=impersonation"


def test_a_bad_filter_lists_nothing_rather_than_everything(desk):
    case, me = desk.open(), staff_member()
    for query in ("status=done", "view=theirs", "origin=a+b", "q=%00", "incident=7", "sort=up"):
        page = me.get(f"?{query}")
        assert (len(page.errors), listed(page)) == (1, [])
        assert me.get(f"cases/bulk?step=close&scope=all&{query}").status == 400
        assert page.press("Take next").status == 400
    assert fresh(case).assignee is None


def test_search_finds_any_id_host_or_words(desk, outsider, fleet):
    request = fleet.crawl(desk.origin, job="nightly-42")
    case = desk.open(
        "Scanning wp-admin of Bücher.example from 203.0.113.9; café down.",
        requests=[UUID(request)],
        evidence=[{"rule": "SQLi-942"}],
    )
    other, ann = Desk(outsider).open("Scanning notexample.org"), colleague("ann")
    actions.add_private_note(ann, case, "Probably the frontier bug.")
    actions.add_reporter_message(desk.reporter, case, "Still happening")

    def found(typed):
        return set(queue.Filters(q=typed).cases(ann))

    for typed in [
        *(str(case.uuid).upper(), case.uuid.hex, case.reference, request, str(case.tenant_id), "nightly-42"),
        *(
            "example.org",
            "https://EXAMPLE.org/any/page",
            "admin@example.org",
            "bücher.example",
            "203.0.113.9",
        ),
        *(
            "xn--bcher-kva.example",
            "CAFE",
            "wp-admin",
            "scan frontier happening",
            "sqli",
            "'frontier' & !(bug:*",
        ),
    ]:
        assert found(typed) == {case}, typed
    assert found("scanning") == {case, other}
    for typed in ("www.example.org", "203.0.113.90", "scanning absent", "anning", "&|!", "%"):
        assert found(typed) == set(), typed
    assert listed(staff_member().get().press("Search", q="frontier")) == [case.reference]


def test_a_pasted_link_finds_its_case(desk, staff):
    case, _ = desk.open(), desk.open()
    link = f"{settings.UCAP_BASE_URL}/o/{case.tenant_id}/cases/{case.uuid}"
    assert [each["report_uuid"] for each in ok(staff.get("/cases", q=link))["results"]] == [str(case.uuid)]
    assert len(ok(staff.get("/cases", q=f"{desk.origin}/{case.uuid}"))["results"]) == 2


def test_any_text_can_be_indexed_and_found_again(desk):
    case, generator = desk.open(), random.Random(5)
    alphabet = "aZ9_.-'\\:*&|!() \n/@éßİǅ字\u0301\u200d\U0001d400\ufdfa½"
    for _ in range(60):
        case.report_message = text = "".join(generator.choices(alphabet, k=generator.choice([3, 12, 400])))
        search.index_case(case)
        wanted = search.find_matches(text)
        assert wanted is None or wanted.exists(), text


def test_filters_that_match_too_many_to_count_still_match_exactly(desk, outsider, fleet, monkeypatch):
    monkeypatch.setattr(queue, "MAX_COUNTED", 1)
    monkeypatch.setattr(sqlite_plans, "FEW_CASES", 1)
    ours = {desk.open("deploy", requests=[UUID(fleet.crawl(desk.origin))]) for _ in range(3)}
    Desk(outsider).open()
    ann = colleague("ann")
    for filters in ({"crawler_class": "search"}, {"origin": "org.example."}):
        assert set(queue.Filters(**filters).cases(ann)) == ours
    for few, many in ((3, 4), (2, 4), (1, 3)):
        monkeypatch.setattr(full_text, "FEW_MATCHES", few)
        monkeypatch.setattr(full_text, "MANY_MATCHES", many)
        found = queue.Filters(q="deploy").cases(ann)
        assert (set(found), queue.count_cases(found, "open")) == (ours, 2)
        assert actions.take_next_case(ann, found) in ours


def test_take_next_gives_what_is_due_first_within_the_search(desk, staff):
    later, sooner, scan = desk.open(), desk.open(due_at=world.ago()), desk.open(type="impersonation")
    me = staff_member("triager")
    page = me.get("?type=impersonation").press("Take next")
    assert page.path == f"/staff/cases/{scan.uuid}?type=impersonation"
    assert "no unassigned case that matches" in page.press("Take next").text
    assert str(sooner.uuid) in me.get().press("Take next").path
    assert ok(staff.post("/cases/next"))["report_uuid"] == str(later.uuid)
    ok(staff.post("/cases/next"), 204)
    assert [fresh(case).assignee.staff_role for case in (later, sooner, scan)] == [
        "lead",
        "triager",
        "triager",
    ]
    auditor = staff_member("auditor")
    assert not auditor.get().all("main form[method=post], [name=case]")
    assert auditor.post("").status == 403


def test_take_next_never_gives_two_people_one_case(desk):
    cases, people = [desk.open() for _ in range(12)], [colleague(f"p{number}") for number in range(6)]

    def take_all(index):
        return list(iter(lambda: actions.take_next_case(people[index], Case.objects.all()), None))

    taken = world.run_concurrently(len(people), take_all)
    assert sorted(references(*sum(taken, []))) == sorted(references(*cases))  # noqa: RUF017
    for person, theirs in zip(people, taken, strict=True):
        assert set(Case.objects.filter(assignee=person.user)) == set(theirs)


def test_the_cases_of_someone_who_left_go_back_to_the_queue(desk):
    ann, bob = colleague("ann"), colleague("bob")
    hers, his = desk.open(assignee=ann.user), desk.open(assignee=bob.user)
    colleague("ann", "auditor")
    tasks.maintain_queue()
    assert (fresh(hers).assignee, fresh(his).assignee) == (None, bob.user)


def test_lists_are_paged_and_make_as_many_queries_however_long(desk, outsider, staff, monkeypatch):
    me, cases = staff_member(), [desk.open(assignee=colleague("ann").user)]
    readings = [me.get, lambda: me.get("cases/bulk?step=reply&scope=all"), lambda: staff.get("/cases")]
    few = list(map(queries_in, readings))
    cases += [Desk(outsider).open(assignee=colleague(f"p{number}").user) for number in range(4)]
    assert list(map(queries_in, readings)) == few
    monkeypatch.setattr(pagination, "HTML_PAGE_SIZE", 3)
    first = me.get()
    assert "5 cases" in first.text
    assert listed(first) + listed(first.follow("Next page")) == references(*cases)
