from apps.accounts.access import StaffCaller
from apps.core.models import AuditEntry
from apps.records import arrivals, for_staff
from tests.portal import world
from tests.portal.visitors import staff_member


def test_the_chart_and_a_jobs_origins_are_audited(fleet, paused):
    staff, then = StaffCaller(staff_member().user, None), world.ago(hours=3)
    for url in ("https://example.org/a", "https://example.org/b", "https://other.example/"):
        fleet.crawl(url, then, job="deploy")
    arrivals.review(lambda records: None)
    chart = for_staff.traffic_chart(staff, "org.example./", world.ago(hours=6), world.ago(hours=0), [then])
    assert [bar.total for bar in chart.bars if bar.column.marked] == [2]
    assert for_staff.origins_touched(staff, "deploy", world.ago(days=3), world.ago(days=0)) == [
        ("org.example./", 2, then, then),
        ("example.other./", 1, then, then),
    ]
    assert AuditEntry.objects.filter(event="records.read_by_staff", actor=staff.actor.name).count() == 2
