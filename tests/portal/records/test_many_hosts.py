"""A domain with many hosts: its answers agree with the rule for single records, at a cost that stays flat."""

import random
from collections import Counter
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from msgspec import structs

from apps.core.audit import SYSTEM
from apps.records import (
    access,
    arrivals,
    candidates,
    disclosure,
    domain_rollups,
    hashed_indexes,
    indexes,
    retention,
    verification,
)
from apps.records.api.serializers import build_entry
from apps.records.models import DomainRollup, Record
from apps.records.store import search, spans
from apps.records.tasks import sum_large_domains
from apps.tenants import ownership, sites
from apps.tenants.access import SiteCaller
from apps.tenants.models import Claim
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import ok, record_line


@pytest.fixture
def caller(owner, paused, monkeypatch):
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 4)
    monkeypatch.setattr(domain_rollups, "MAX_ROLLUPS_READ", 5)
    monkeypatch.setattr(domain_rollups, "MAX_ROLLUPS_OF_ONE_DAY", 5)
    world.claim_of(owner).update(site="org.example.", created_at=world.ago(days=3, minutes=30))
    return SiteCaller(SYSTEM, None, world.claim_of(owner).get().tenant_id)


def ship(fleet, lines):
    ok(fleet.ship(*lines))
    arrivals.roll_up_and_check(lambda records: None)


def get_traffic(caller, days):
    return access.get_overview(caller, None, world.ago(days=days - 1).date(), timezone.now().date()).traffic


def as_entry(number, record, *, with_host):
    # A logged host has no port.
    host = sites.host_of(record.site) if with_host and record.site.endswith("/") else None
    line = {"method": "GET", "url": record.path[:-1], "timestamp": record.timestamp}
    return structs.replace(build_entry(number, line), host=host)


@pytest.mark.parametrize(
    "origin",
    [
        "example.org",
        "a.b.example.org:8443",
        "x.co.uk",
        "www.shop.com.au",
        "co.uk",
        "co.uk:8443",
        "ft.com",
        "org",
    ],
)
def test_python_and_the_database_find_the_same_domain(origin):
    site = sites.origin_key(f"https://{origin}")
    with connection.cursor() as cursor:
        domain = (hashed_indexes if connection.vendor == "postgresql" else indexes).DOMAIN
        cursor.execute(f"SELECT {domain} FROM (SELECT CAST(%s AS text) AS site) AS one", [site])
        assert cursor.fetchone()[0] == indexes.get_domain(site)


# The indexes know the first two as domains. The third is under one, and the last is above several.
@pytest.mark.parametrize("domain", ["shop.example", "shop.co.uk", "eu.shop.example", "go.to"])
def test_answers_agree_with_the_rule_whatever_the_ownership(caller, outsider, fleet, monkeypatch, domain):
    monkeypatch.setattr(search, "FEW_MATCHES", 12)
    chance, now, key = random.Random(domain), timezone.now(), sites.domain_key(domain)
    tenants = [caller.tenant_id, caller.tenant_id, world.claim_of(outsider).get().tenant_id]

    def moment():
        return now - timedelta(days=chance.choice([0, 1, 3]), seconds=chance.randrange(60, 3 * 3600))

    hosts = [f"{label}{domain}" for label in ("", "www.", "a.", "ab.", "b.a.", "c.b.a.", "c.", "other-")]
    origins = [f"https://{host}" for host in (*hosts, f"a.{domain}:8443", f"{domain}:8443")]
    lines = [
        record_line(
            f"{chance.choice(origins)}/{chance.choice('aab')}/{number}",
            moment(),
            source_ip=f"192.0.2.{chance.choice([1, 1, 10])}",
            status=chance.choice([200, 404]),
        )
        for number in range(150)
    ]
    Claim.objects.filter(tenant_id=caller.tenant_id).update(site=key)
    Claim.objects.create(site=f"{key}a.", tenant_id=tenants[-1])
    # Half are summed afterwards, and half as they are counted.
    ship(fleet, lines[:75])
    world.run_job(sum_large_domains)
    ship(fleet, lines[75:])
    assert set(DomainRollup.objects.values_list("site", flat=True)) == {key, f"{key}a."}

    records, sizes = list(Record.objects.order_by("-timestamp", "-request_uuid")), set()
    for turn in range(6):
        monkeypatch.setattr(spans, "FEW_ORIGINS", [1, 500][turn % 2])
        monkeypatch.setattr(candidates, "_RECORDS_PER_SEARCH", [0, 30, 30][turn % 3])
        Claim.objects.filter(site__startswith=key).update(ended_at=now, created_at=now, history_since=None)
        Claim.objects.filter(site__startswith=key).update(unowned_since=None)
        for site in (
            key,
            *chance.sample([f"{key}{rest}" for rest in ("a.", "a./", "a.b.", "/", "www./")], 3),
        ):
            granted, began, ended, resumed = sorted(moment() for _ in range(4))
            Claim.objects.create(
                site=site, tenant_id=chance.choice(tenants), created_at=began, ended_at=ended
            )
            if site == key or chance.random() < 0.7:
                Claim.objects.create(
                    site=site,
                    tenant_id=caller.tenant_id if site == key else chance.choice(tenants[1:]),
                    created_at=resumed,
                    unowned_since=chance.choice([None, ended]),
                    history_since=chance.choice([None, granted]),
                    absent_since=now if site != key and chance.random() < 0.2 else None,
                )
        visible = [finding.record for finding in disclosure.decide(caller, records) if finding.record]
        sizes.add(len(visible))

        for days in (1, 5):
            traffic = get_traffic(caller, days)
            shown = [record for record in visible if record.timestamp >= traffic.start]
            assert traffic.counts() == Counter(
                ((each.timestamp - traffic.start) // traffic.width, "search", each.status // 100)
                for each in shown
            )
            busiest = traffic.find_busiest(20)
            assert busiest.hosts == Counter(record.site for record in shown)
            assert {top.origin + top.path for top in busiest.ranking.paths} <= {
                record.url for record in shown
            }
        assert not busiest.has_all_hosts

        assert disclosure.search(caller, None, 20) == visible[:20]
        for prefix in ("/a", "/b", *(record.path[:-1] for record in records[:2])):
            found, cursor = [], None
            while page := disclosure.search(caller, cursor, 25, path_prefix=prefix, source_ip="192.0.2.1"):
                found, cursor = found + page, page[-1].position
            assert found == [
                r for r in visible if r.path.startswith(f"{prefix}/") and r.source_ip == "192.0.2.1"
            ]

        entries = [as_entry(number, record, with_host=number % 2) for number, record in enumerate(records)]
        verdicts = verification.verify_lines(caller, entries)
        assert [verdict.record for verdict in verdicts if verdict.record] == visible

        # With many hosts, claims and records are fetched for their whole domain, unless it has too many.
        with monkeypatch.context() as patch:
            patch.setattr(ownership, "_MANY_SITES", 2)
            patch.setattr(ownership, "_SITES_PER_CLAIM", 1)
            patch.setattr(candidates, "_MANY_HOSTS", 1)
            patch.setattr(candidates, "_RECORDS_PER_HOST", [100, 0][turn % 2])
            named = [record for record in records if record.site.startswith(key) and record.site[-1] == "/"]
            entries = [as_entry(*each, with_host=True) for each in enumerate(named)]
            verdicts = verification.verify_lines(caller, entries)
        assert [each.record for each in verdicts if each.record] == [r for r in visible if r in named]
    assert len(sizes) > 3


@pytest.mark.parametrize("claims_allowed", [0, 100])
def test_many_sites_have_the_owners_that_each_has_alone(caller, monkeypatch, claims_allowed):
    for site in ("org.", "org.example.a.", "org.example.a.b./", "org.example.z./", "org.examples."):
        Claim.objects.create(site=site, tenant_id=caller.tenant_id)
    rests = ("", "/", "a./", "a.b./", "a.b./https:8443", "a.c.", "ab./", "z./")
    under = [f"org.example.{rest}" for rest in (*rests, *(f"h{number}./" for number in range(200)))]
    monkeypatch.setattr(ownership, "_SITES_PER_CLAIM", len(under) // (claims_allowed + 1))
    for keys in (under, under[1:], [*under, "org.examples.a./"], [*under, "org.other./", "com.example./"]):
        together = ownership.Ownership(keys)
        some = keys[:10] + keys[-2:]
        assert list(map(together.holder, some)) == list(map(ownership.find_holder, some))


def test_more_hosts_take_no_more_queries_and_load_no_more_rows(caller, owner, fleet, monkeypatch):
    def measure():
        entries = [as_entry(*each, with_host=True) for each in enumerate(Record.objects.all())]
        caller.relied_on.clear()
        with CaptureQueriesContext(connection) as queries:
            assert len(disclosure.search(caller, None, 5)) == 5
            assert get_traffic(caller, 2).find_busiest(3).hosts
            checked = len(caller.relied_on)
            assert all(verdict.record for verdict in verification.verify_lines(caller, entries))
        return len(queries), checked

    costs = []
    for numbers in (range(200), range(200, 400)):
        ship(
            fleet,
            [record_line(f"https://h{number}.example.org/a", world.ago(seconds=1)) for number in numbers],
        )
        world.run_job(sum_large_domains)
        costs.append(measure())
    # A process's first search also asks which indexes there are.
    assert all(more <= fewer for fewer, more in zip(*costs, strict=True))


def test_the_page_of_a_large_domain_has_exact_totals_and_says_what_is_not_exact(
    caller, owner, outsider, fleet
):
    Claim.objects.create(
        site="org.example.theirs./",
        tenant=world.claim_of(outsider).get().tenant,
        created_at=world.ago(days=3),
    )
    hosts = [f"h{number}" for number in range(40)] + ["busy"] * 3 + ["theirs"] * 9
    ship(fleet, [record_line(f"https://{host}.example.org/page", world.ago(days=1)) for host in hosts])
    member = member_of(owner)
    assert "The 10 busiest of 41 hosts" in member.get("traffic").text
    world.run_job(sum_large_domains)
    ship(fleet, [record_line("https://h39.example.org/late", world.ago(days=1)) for _ in range(4)])

    page = member.get("traffic")
    assert page.all(".figures dd")[0] == "47"
    assert page.all("#hosts tbody tr")[:2] == ["h39.example.org 5", "busy.example.org 3"]
    assert page.all("#paths tbody tr")[:2] == ["h39.example.org/late 4", "busy.example.org/page 3"]
    assert "a busier host may be missing" in page.text
    assert "theirs" not in page.response.text
    assert len(page.follow("Download totals as CSV").response.text.splitlines()) == 1 + 41


def test_traffic_from_before_the_claim_does_not_choose_the_busiest_hosts(caller, owner, fleet):
    began = world.claim_of(owner).get().created_at
    times = {"withheld": [-1] * 5 + [-3600] * 5 + [1], "busy": [1, 2]} | {f"h{n}": [1] for n in range(6)}
    lines = [
        record_line(f"https://{host}.example.org/", began + timedelta(seconds=offset))
        for host, offsets in times.items()
        for offset in offsets
    ]
    ship(fleet, lines)
    world.run_job(sum_large_domains)
    assert get_traffic(caller, 5).find_busiest(1).hosts == {"org.example.busy./": 2}


def test_sums_expire_with_the_rollups(caller, fleet, monkeypatch):
    ship(fleet, [record_line(f"https://h{number}.example.org/", world.ago(days=3)) for number in range(9)])
    world.run_job(sum_large_domains)
    monkeypatch.setattr(settings, "UCAP_RETENTION_DAYS", 1)
    retention.delete_expired_records()
    assert not DomainRollup.objects.filter(hosts__gt=0).exists()
