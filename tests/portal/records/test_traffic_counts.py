"""The traffic page's numbers, links and files, each compared with a plain count of what was sent."""

import csv
import random
from collections import Counter
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlencode
from uuid import UUID

import pytest
from django.utils import timezone

from apps.core.database.append_only import permit_changes
from apps.core.models import AuditEntry
from apps.core.pages import downloads, time_zones
from apps.core.rate_limits import HOUR, Limit
from apps.crawlers.models import CrawlerClass
from apps.records import arrivals, export, rollups, store, traffic
from apps.tenants.models import Claim
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import ok, record_line

pytestmark = pytest.mark.usefixtures("paused")

SITE = "https://example.org"
HOSTS = [SITE, "https://www.example.org", "http://www.example.org:8080"]
ODD_PATHS = ["/", "/a", "/a/b", "/ab", "/a*b$", "/a%20b+c&d=%25", "/a%3Bb%3F", "/" + "x" * 1500]


class Sent(NamedTuple):
    uuid: str
    origin: str
    path: str | None
    at: object
    status: int | None


def ship(fleet, lines):
    for start in range(0, len(lines), 250):
        ok(fleet.ship(*lines[start : start + 250]))
        arrivals.roll_up_and_check(lambda records: None)


def crawl_a_domain(chance, owner, outsider, fleet, paths, requests):
    """Crawl a domain that was nobody's, then another's, then the owner's. Return what the owner may count."""
    now = timezone.now()
    theirs, ours = (now - timedelta(days=days, minutes=chance.randrange(600)) for days in (4, 3))
    other = world.claim_of(outsider).get().tenant_id
    world.claim_of(owner).update(site="org.example.", created_at=ours, history_since=None, unowned_since=None)
    Claim.objects.create(site="org.example.", tenant_id=other, created_at=theirs, ended_at=ours)
    Claim.objects.create(site="org.example.theirs./", tenant_id=other, created_at=world.ago(days=9))
    lines, visible = [record_line("https://hidden.example.org/", world.ago(days=6))], []
    for _ in range(requests):
        origin, path = chance.choice([*HOSTS, SITE, "https://theirs.example.org"]), chance.choice(paths)
        at = now - timedelta(seconds=chance.randrange(5 * 86400))
        status = chance.choice([200, 200, 301, 404, 503, 101, None])
        lines.append(record_line(origin + path + chance.choice(["", "?q=1"]), at, status=status))
        if origin in HOSTS and at >= ours:
            visible.append(Sent(lines[-1]["request_uuid"], origin, path, at, status))
    ship(fleet, lines)
    with permit_changes():
        store.redact_record(UUID(visible[0].uuid))
    return [visible[0]._replace(path=None), *visible[1:]]


def read_csv(page, label):
    return list(csv.DictReader(page.follow(label).response.text.splitlines()))


def list_ids(member, link):
    page, ids = member.get(link), []
    while True:
        assert page.status == 200, link
        ids += [a.get("href").rpartition("/")[2] for a in page.tree.cssselect("table.stacks tbody th a")]
        if "Next page" not in page.text:
            return ids
        page = page.follow("Next page")


@pytest.mark.parametrize(("seed", "paths_per_day"), [(1, 100), (2, 5), (3, 1000)])
def test_paths_and_totals_equal_a_plain_count(owner, outsider, fleet, monkeypatch, seed, paths_per_day):
    monkeypatch.setattr(rollups, "MAX_PATHS_PER_DAY", paths_per_day)
    monkeypatch.setattr(traffic, "MAX_RECORDS_RANKED", paths_per_day)
    chance = random.Random(seed)
    paths = ODD_PATHS + [f"/page/{number}" for number in range(400)]
    visible, member = crawl_a_domain(chance, owner, outsider, fleet, paths, 3148), member_of(owner)
    days = sorted({sent.at.date() for sent in visible})
    for origin in ["", "", *HOSTS]:
        first, last = sorted(chance.choices(days, k=2))
        wanted = [sent for sent in visible if first <= sent.at.date() <= last and origin in ("", sent.origin)]
        page = member.get(f"traffic?{urlencode({'origin': origin, 'first_day': first, 'last_day': last})}")
        if not wanted:
            assert not page.all(".figures")
            continue
        by_url = Counter(sent.origin + sent.path for sent in wanted if sent.path)
        rows = [(row["url"], int(row["requests"])) for row in read_csv(page, "Download paths")]
        assert dict(rows) == by_url
        assert [requests for _, requests in rows] == sorted(by_url.values(), reverse=True)
        assert page.all("#paths td") == [str(requests) for _, requests in rows[:15]]
        assert "not exact" not in page.text

        totals = Counter()
        for row in read_csv(page, "Download totals"):
            totals[row.get("day_utc") or row["hour_utc"], row["site"]] += int(row["requests"])
        spelling = "%Y-%m-%d %H:00" if first == last else "%Y-%m-%d"
        assert totals == Counter((sent.at.strftime(spelling), sent.origin) for sent in wanted)
        assert page.all(".figures dd")[0] == f"{len(wanted):,}"


def test_each_link_lists_exactly_what_it_counts(owner, outsider, fleet):
    visible = crawl_a_domain(random.Random(4), owner, outsider, fleet, ODD_PATHS, 240)
    fleet.crawl(SITE + "/a", timezone.now() + timedelta(hours=23, minutes=59))
    member, yesterday = member_of(owner), world.ago(days=1).date()
    member.http.cookies.set(time_zones.COOKIE_NAME, "Asia/Tokyo", member.http.base_url.host)
    page = member.get(f"traffic?last_day={yesterday}")
    assert not any(name in page.response.text for name in ("hidden.example", "theirs.example"))
    assert {host.split()[0] for host in page.all("#hosts tbody tr")} == {
        host.removeprefix("https://") for host in HOSTS
    }
    one_host = page.follow("http://www.example.org:8080")
    assert one_host.all("option[selected]") == [HOSTS[2]]
    one_day = page.press("Show", first_day=f"{yesterday:%d %B %Y}")
    allowed, followed_paths = {sent.uuid for sent in visible}, set()
    for shown in (page, one_host, one_day, page.press("Show", origin=SITE)):
        links = {a.get("href"): a.text for a in shown.tree.cssselect(".figures a, #hosts td a")}
        for row in shown.tree.cssselect("#paths tbody tr"):
            links[row.find("th/a").get("href")] = row.find("td").text
            followed_paths.add("/" + row.find("th/a").text.rpartition("example.org")[2].partition("/")[2])
        for bar in shown.tree.cssselect(".chart g:has(a)"):
            links[bar.find("a").get("href")] = bar.find("title").text.rpartition(" ")[2]
        assert len(links) > 8
        for link, number in links.items():
            ids = list_ids(member, link)
            assert len(set(ids)) == len(ids) == int(number), link
            assert set(ids) <= allowed
    assert followed_paths >= set(ODD_PATHS[:-1])
    assert any(path.startswith("/xxx") for path in followed_paths)


def test_past_the_limit_the_page_and_file_say_that_numbers_are_minimums(owner, fleet, monkeypatch):
    monkeypatch.setattr(rollups, "MAX_PATHS_PER_DAY", 2)
    monkeypatch.setattr(traffic, "MAX_REQUESTS_RANKED_EXACTLY", 6)
    member = member_of(owner)
    ship(fleet, [record_line(SITE + path) for path in ("/a", "/a", "/a", "/b", "/b", "/c")])
    assert member.get("traffic").all("#paths tr") == ["Path Requests", "/a 3", "/b 2", "/c 1"]
    ship(fleet, [record_line(SITE + "/a")])
    page = member.get("traffic")
    assert "This list is not exact" in page.text
    assert page.all("#paths tr") == ["Path Requests, at least", "/a 4", "/b 2"]
    assert read_csv(page, "Download paths")[0] == {"url": SITE + "/a", "requests_at_least": "4"}


def test_a_days_first_hours_are_ranked_from_its_rollup_if_it_has_no_later_request(owner, fleet, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_RECORDS_RANKED", 1)
    monkeypatch.setattr(traffic, "MAX_REQUESTS_RANKED_EXACTLY", 0)
    world.backdate_claim(owner, days=9)
    day = store.midnight(world.ago(days=2).date())

    def rank_two_hours():
        spans = [store.Span("org.example./", day, day + store.DAY)]
        ranking = traffic.Traffic(spans, day, traffic.HOUR, 2).top_paths(5)
        return [top.requests for top in ranking.paths], ranking.exact

    ship(fleet, [record_line(SITE, day + timedelta(minutes=minutes)) for minutes in (0, 60, 119)])
    assert rank_two_hours() == ([3], True)
    ship(fleet, [record_line(SITE, day + timedelta(minutes=120))])
    assert rank_two_hours() == ([1], False)


def test_a_range_is_cut_to_the_days_that_are_kept_or_refused_with_the_reason(owner, fleet):
    ship(fleet, [record_line(SITE, world.ago(days=30, minutes=minutes)) for minutes in (-10, 10)])
    page = member_of(owner).get("traffic")
    widest = page.press("Show", first_day="0001-01-01", last_day="9999-12-31")
    assert widest.all(".figures dd")[0] == "1"
    assert "starts part of the way through" in widest.text
    assert "Earlier requests" not in widest.text
    for first, last, reason in [
        ("01/02/2027", "", "name the month"),
        (world.ago(days=1).date(), world.ago(days=2).date(), "not before the first"),
        ("9999-12-31", "", "has not begun"),
        ("", "0001-01-01", "no longer keep"),
    ]:
        assert reason in page.press("Show", first_day=str(first), last_day=str(last)).errors[0]


@pytest.mark.parametrize("table", ["paths", "totals"])
def test_a_file_runs_no_formula_and_shares_the_limits(owner, outsider, fleet, monkeypatch, table):
    world.claim_of(owner).update(site="org.example.")
    CrawlerClass.objects.update(name="-1")
    ship(fleet, [record_line('https://a;"=1+1.example.org/=1,=2')])
    member, path = member_of(owner, "read_only"), f"traffic/{table}.csv"
    text = member.get(path).response.text
    assert "https://a;%22=1+1" in text
    assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(text.splitlines()) for cell in row)
    assert AuditEntry.objects.filter(event="records.exported").count() == 1
    assert member.get(f"{path}?origin={outsider.origin}").status == 403

    monkeypatch.setattr(export, "EXPORTS", Limit("few-exports", 1, HOUR))
    assert [member.get(each).status for each in ("traffic/requests.csv", path)] == [200, 429]
    monkeypatch.setattr(downloads, "MAX_DOWNLOADS_PER_TENANT", 0)
    assert "Too many downloads" in member.get(path).text


def test_the_crawler_has_the_name_that_the_log_shows(owner, fleet):
    CrawlerClass.objects.update(robots_token="GardenBot")
    ship(fleet, [line := record_line(SITE)])
    for path in ("traffic", "traffic/requests", f"traffic/requests/{line['request_uuid']}"):
        assert "GardenBot (" in member_of(owner).get(path).text
