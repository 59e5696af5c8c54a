import csv
from datetime import date, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import models

from apps.cases import actions as case_actions
from apps.cases.models import Case, Milestone
from apps.exclusions.models import Breach, Policy
from apps.exclusions.tasks import find_breaches
from apps.privacy import retention
from apps.records import arrivals
from apps.records.models import Record, Rollup
from apps.records.retention import delete_expired_records
from apps.transparency import totals
from apps.transparency.models import DailyTotal
from apps.transparency.views.staff import _list_usual_periods
from tests.portal import world
from tests.portal.cases.desk import Desk, colleague
from tests.portal.routing import without_view_permissions
from tests.portal.visitors import Visitor, staff_member

PAGE = "dashboard/transparency"
DAY = timedelta(days=1)


def show(first_day, last_day, role="lead"):
    return staff_member(role).get(PAGE).press("Show", first_day=str(first_day), last_day=str(last_day))


def figures(page):
    """The numbers of a page's CSV that are not zero."""
    download = page.press("Download") if page.all("form.filters") else page.follow("Download")
    rows = csv.DictReader(download.response.text.splitlines())
    return {
        f"{row['table']} {row['row']} {row['column']}": int(row["value"])
        for row in rows
        if row["value"] not in ("", "0")
    }


@pytest.fixture
def week(clock, owner, fleet):
    """A little of everything. Returns its first and last day."""
    start, desk, ann = clock.now.date(), Desk(owner), colleague("ann")
    for path in ("/a", "/b"):
        owner.exclude(path)
    world.update_policies(active_since=world.ago(hours=1))
    for path, status in (("/a", 200), ("/c", 200), ("/d", 404)):
        fleet.crawl(owner.origin + path, status=status, job="secret-job")
    world.run_job(find_breaches)
    Policy.objects.filter(path="/b").update(requests_per_minute=6)
    quick, slow = desk.open(type="excessive_rate"), desk.open(type="excessive_rate")
    desk.open(tenant=None, complainant="someone@elsewhere.example")
    clock.now += timedelta(minutes=30)
    case_actions.change_status(ann, quick, "closed_no_finding", "Nothing.")
    case_actions.appeal_case(desk.reporter, quick, "Look again.")
    case_actions.change_status(ann, quick, "resolved", "Sorry.")
    clock.now += 4 * DAY
    case_actions.change_status(ann, slow, "insufficient_evidence", "More, please.")
    clock.now += 3 * DAY
    return start - DAY, start + 6 * DAY


def of_all(numbers):
    return {name: value for name, value in numbers.items() if " all " in name or name.startswith("policies")}


WEEK = {
    "requests all total": 3,
    "requests all 2xx": 2,
    "requests all 4xx": 1,
    "reports all total": 3,
    "reports all unverified": 1,
    "reports all resolved": 1,
    "reports all insufficient_evidence": 1,
    "reports all open": 1,
    "time_to_first_response all total": 2,
    "time_to_first_response all on_target": 1,
    "time_to_first_response all median_minutes": 30,
    "time_to_first_response all p90_minutes": 4 * 24 * 60,
    "time_to_outcome all total": 2,
    "time_to_outcome all on_target": 2,
    "time_to_outcome all median_minutes": 30,
    "time_to_outcome all p90_minutes": 4 * 24 * 60,
    "policies exclusion added": 1,
    "policies exclusion breaches": 1,
    "policies limit added": 1,
}


def test_the_figures_outlive_the_records_and_the_cases(week, clock, monkeypatch):
    before = figures(show(*week))
    assert of_all(before) == WEEK
    assert before["reports excessive_rate total"] == 2
    assert before["requests search total"] == 3

    world.update_policies(status="revoked")
    clock.now += 400 * DAY
    monkeypatch.setattr(retention, "ROWS_PER_STEP", 1)
    for _ in range(2):
        delete_expired_records()
        retention.delete_expired_data()
    assert [model.objects.count() for model in (Record, Rollup, Policy, Breach, Case)] == [0, 0, 0, 0, 1]
    assert figures(show(*week, "auditor")) == before
    assert figures(show(week[1] + DAY, "9999-12-31", "triager")) == {}


def test_rows_that_expire_while_a_report_is_made_are_counted_once(week, clock, monkeypatch):
    before, count = totals.sum_period(*week), totals._count_live
    clock.now += 400 * DAY
    monkeypatch.setattr(totals, "_count_live", lambda *days: retention.delete_expired_data() or count(*days))
    assert totals.sum_period(*week) == before
    assert Case.objects.count() == 1


def test_no_other_cascade_deletes_what_is_counted():
    cascades = {
        (model, field.related_model)
        for model in (Case, Milestone, Policy, Breach)
        for field in model._meta.fields
        if field.is_relation and field.remote_field.on_delete is models.CASCADE
    }
    assert cascades == {(Milestone, Case), (Breach, Policy)}


def test_a_late_record_counts_once_on_the_day_that_it_was_sent(clock, fleet):
    sent = clock.now - 3 * DAY
    fleet.crawl("https://example.org/", status=200, at=sent)

    def fail(records):
        raise ValueError

    arrivals.roll_up_and_check(fail)
    world.run_job(find_breaches)
    assert list(DailyTotal.objects.values_list("day", "count")) == [(sent.date(), 1)]


def test_an_upgrade_fills_the_totals_from_the_rollups(week):
    columns = ("day", "measure", "kind", "detail", "count")
    counted = sorted(DailyTotal.objects.values_list(*columns))
    DailyTotal.objects.all().delete()
    import_module("apps.transparency.migrations.0002_count_earlier_requests").count_requests(apps, None)
    assert len(counted) == 2
    assert sorted(DailyTotal.objects.values_list(*columns)) == counted


def test_a_published_report_is_public_fixed_and_names_nobody(week, owner):
    assert "transparency" not in Visitor().get("/bot").text
    page = show(*week).press("Publish this period")
    public = Visitor().get("/bot").follow("transparency reports").follow(f"{week[1]:%b %Y}")
    assert of_all(figures(public)) == WEEK
    assert public.all(".figures dd") == ["3", "3", "1", "1", "1"]
    assert "These totals begin on" in public.text
    text = public.response.text + public.follow("Download").response.text
    for name in ("example.org", "elsewhere.example", "ann@", "lead@", "secret-job", "Sorry"):
        assert name not in text

    case_actions.change_status(colleague("bob"), Case.objects.get(tenant=None), "resolved", "Done.")
    assert of_all(figures(Visitor().get(public.path))) == WEEK
    page = page.press("Publish these figures")
    assert figures(Visitor().get(public.path))["reports all resolved"] == 2
    page.press("Withdraw")
    assert [Visitor().get(public.path + end).status for end in ("", "/report.csv")] == [404, 404]


def test_only_a_lead_publishes_and_only_a_period_that_has_ended(clock):
    today, lead, triager = clock.now.date(), staff_member("lead"), staff_member("triager")
    assert "has ended" in lead.post(PAGE, first_day=today - DAY, last_day=today).errors[0]
    with without_view_permissions():
        assert triager.post(PAGE, first_day=today - DAY, last_day=today - DAY).status == 403
    assert "published none" in Visitor().get("/transparency").text
    assert "not before" in lead.get(f"{PAGE}?first_day={today}&last_day={today - DAY}").errors[0]
    assert "year first" in lead.get(f"{PAGE}?first_day=01/02/2027&last_day=2027-03-01").errors[0]
    assert lead.get(f"{PAGE}?first_day=0001-01-01&last_day=1 Jan 2027").status == 200


def test_the_usual_periods_are_whole_months():
    periods = _list_usual_periods(date(2028, 3, 31))
    assert [f"{first} {last}" for first, last in periods.values()][1:] == [
        "2028-02-01 2028-02-29",
        "2027-10-01 2027-12-31",
        "2027-01-01 2027-12-31",
    ]
