from apps.accounts.authentication import StaffCaller
from apps.core.models import AuditEntry
from apps.records import access, arrivals
from tests.portal import world
from tests.portal.visitors import MARKUP, member_of, staff_member
from tests.support.clients import record_line


def test_the_chart_and_a_jobs_origins_are_audited(fleet, paused):
    staff, then = StaffCaller(staff_member().user, None), world.ago(hours=3)
    for url in ("https://example.org/a", "https://example.org/b", "https://other.example/"):
        fleet.crawl(url, then, job="deploy")
    arrivals.roll_up_and_check(lambda records: None)
    chart = access.get_traffic_chart(staff, "org.example./", world.ago(hours=6), world.ago(hours=0), [then])
    assert [bar.total for bar in chart.bars if bar.column.marked] == [2]
    assert access.list_job_origins(staff, "deploy", world.ago(days=3), world.ago(days=0)) == [
        ("org.example./", 2, then, then),
        ("example.other./", 1, then, then),
    ]
    assert AuditEntry.objects.filter(event="records.read_by_staff", actor=staff.actor.name).count() == 2


def test_staff_search_by_id_origin_job_and_time(fleet, owner, paused):
    uuids = [fleet.crawl("https://www.example.org/a", world.ago(minutes=ago), job=MARKUP) for ago in (1, 9)]
    fleet.crawl("https://example.org/b", job="another")
    fleet.crawl("https://unowned.example/", world.ago(days=3), job=MARKUP)
    expired = fleet.crawl("https://example.org/gone", world.ago(days=40))
    fleet.ship({**record_line("https://other.example/"), "request_uuid": uuids[0]})
    arrivals.roll_up_and_check(lambda records: None)
    auditor = staff_member("auditor")
    form = auditor.get("records")

    def rows(**filters):
        return len(form.press("Search", **filters).all("table.stacks tbody tr"))

    assert (rows(origin="example.org"), rows(origin="*.example.org"), rows(id=uuids[1])) == (1, 3, 1)
    assert rows(origin="*.example.org", job=MARKUP) == 2
    origins = form.press("Search", job=MARKUP)
    assert "3 requests to 2 origins" in origins.text
    assert uuids[1] in origins.follow("https://www.example.org").text
    since = world.ago(minutes=5).isoformat()
    assert "1 request to 1 origin" in form.press("Search", job=MARKUP, since=since).text
    assert form.press("Search", since=since).errors == ["Enter a request id, an origin or a job."]
    gone = form.press("Search", id=expired).text
    assert ("has expired" in gone, "/gone" in gone) == (True, False)
    assert "more than one request" in form.follow("Reused ids").follow(uuids[0]).text

    entries = AuditEntry.objects.filter(event="records.read_by_staff")
    assert entries.get(subject=uuids[1]).detail == {"sites": ["https://www.example.org"]}
    assert "planted" not in repr(list(entries.values()))
    assert member_of(owner).get("/staff/records").status == 403
