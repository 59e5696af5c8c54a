import gzip

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.memory import measure_memory
from ucap import RobotsUnavailable
from ucap.crawler import robots
from ucap.crawler.robots import MAX_BYTES, RobotsCache, RobotsResponse, Rules
from ucap.httpx import Client

PRIVATE = "https://example.org/private"
TEXT = "User-agent: ExampleBot\nDisallow: /private\n"


def read(body, status=200, **headers):
    body = body.encode() if isinstance(body, str) else body
    return Rules.read(
        "ExampleBot", RobotsResponse(status, lambda name: headers.get(name.replace("-", "_")), body)
    )


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        f"\ufeff{TEXT}",
        TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("ExampleBot", "EXAMPLEBOT/1.0 # us"),
        TEXT.replace("User-agent:", "  user-AGENT\t:"),
        TEXT.replace("User-agent:", "User agent"),
        TEXT.replace("ExampleBot", "*"),
        f"User-agent: other\n{TEXT}",
        f"User-agent: ExampleBot\nAllow: /a\n\nUser-agent: other\nAllow: /\n\n{TEXT}",
        "User-agent: Example\nUser-agent: us\nAllow: /\n\nUser-agent: *\nDisallow: /private",
        f"User-agent: ExampleBot-News\nDisallow: /\n\n{TEXT}",
        b"# caf\xe9\n" + TEXT.encode(),
    ],
)
def test_the_group_is_found_however_the_file_was_typed(text):
    rules = read(text)
    assert (rules.allows(PRIVATE), rules.allows("https://example.org/")) == (False, True)


@pytest.mark.parametrize(
    ("rule", "target"),
    [
        ("Disallow: /*?", "/page?"),
        ("Disallow: /a;", "/a;"),
        ("Disallow: /?q=é", "/?q=%C3%A9"),
        ("Disallow: /*%5B", "/?a[]=1"),
        ("Disallow: /?a=%7e", "/?a=~"),
        ("Disallow /a", "/a"),
    ],
)
def test_a_rule_holds_however_it_is_spelled(rule, target):
    assert not read(f"User-agent: *\n{rule}").allows(f"https://example.org{target}")


@pytest.mark.parametrize("status", [204, 301, 400, 401, 403, 404, 410, 429, 500, 503, 999])
def test_only_a_4xx_other_than_429_means_that_there_are_no_rules(status):
    rules = read(TEXT, status)
    assert bool(rules.failure) == (status in (301, 429, 500, 503, 999))
    assert rules.failure or rules.allows(PRIVATE) == (status != 204)


def test_a_long_file_is_cut_at_the_end_of_a_line():
    start = f"{TEXT}#".ljust(MAX_BYTES - len("\nAllow: /private"), "#")
    body = f"{start}\nAllow: /private/one-page\n".encode() + b"\n" * 10_000_000
    for rules in (read(body), read(gzip.compress(body, 1), Content_Encoding="GZIP")):
        assert not rules.allows(PRIVATE)
        assert rules.size < 3 * MAX_BYTES


def test_a_file_that_cannot_be_decoded_allows_nothing():
    assert "'br'" in read(b"\x1b\x00", Content_Encoding="br").failure


WORDS = [
    "User-agent",
    "Allow",
    "Disallow",
    "Crawl-delay",
    ":",
    " ",
    "\n",
    "*",
    "$",
    "%",
    "/",
    "#",
    "ExampleBot",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(WORDS).map(str.encode) | st.binary(max_size=4), max_size=40))
def test_whatever_comes_before_it_our_group_counts(junk):
    rules = read(b"".join(junk) + b"\nUser-agent: ExampleBot\nDisallow: /" + b"x" * 999)
    assert not rules.allows("https://example.org/" + "x" * 999)
    assert rules.crawl_delay >= 0


@pytest.mark.parametrize(
    "rule", ["allow:/{}", "allow:/*{}*b", "Disallow: /a/{}/page", "allow:/{}" + "*ab" * 30]
)
def test_the_cache_counts_the_memory_that_rules_really_take(rule):
    text = TEXT + "\n".join(map(rule.format, range(2000)))
    rules, taken, _ = measure_memory(read, text)
    assert 0.75 * taken < rules.size < 2 * taken


def test_the_cache_drops_the_least_recently_used(monkeypatch):
    monkeypatch.setattr(robots, "CACHE_BYTES", 2 * robots.ENTRY_BYTES)
    cache = RobotsCache()
    for site in "aabc":
        cache.finish_fetch(site, Rules("ExampleBot"))
        cache.get("a")
    assert [site for site in "abc" if cache.get(site)] == ["a", "c"]


@pytest.fixture
def client(fleet, new_crawler, client_tls):
    fleet.promise(obeys_robots_txt=True)
    with new_crawler() as crawler, Client(crawler, verify=client_tls, trust_env=False) as client:
        yield client


def test_rules_and_failures_are_both_fetched_again_in_time(client, site, monkeypatch):
    monkeypatch.setattr(robots, "RULES_SECONDS", 0)
    monkeypatch.setattr(robots, "FAILURE_SECONDS", 0)
    statuses = iter([500, 500, 500, 404, 200, 404, 200])
    site.respond = lambda request: (next(statuses), {}, b"")
    with pytest.raises(RobotsUnavailable, match="answered 500"):
        client.get(site.url)
    client.get(site.url)
    client.get(site.url)
    assert [seen.target == "/" for seen in site.log] == [0, 0, 0, 0, 1, 0, 1]


@pytest.mark.parametrize(("location", "requests"), [("/robots.txt", 12), ("/excluded", 2), ("data:,", 2)])
def test_a_redirect_that_leads_nowhere_allows_nothing(fleet, site, request, location, requests):
    fleet.exclude(site.url, "/excluded")
    site.respond = lambda request: (302, {"Location": location}, b"")
    with pytest.raises(RobotsUnavailable):
        request.getfixturevalue("client").get(site.url)
    assert [seen.target for seen in site.log] == ["/robots.txt"] * requests


def test_an_endless_file_is_not_read_to_its_end(client, site):
    endless = iter(lambda: b"#" * 9999 + b"\n", None)
    site.respond = lambda request: (200, {}, b"" if request.target == "/" else endless)
    assert client.get(site.url).status_code == httpx.codes.OK


def test_prepare_keeps_no_promise_and_uses_no_network(fleet, new_crawler, site):
    fleet.promise(obeys_robots_txt=True, host_delay_seconds=300)
    with new_crawler() as crawler:
        attempts = [crawler.prepare("GET", site.url) for _ in range(2)]
    assert (site.log, [len(attempt.headers) for attempt in attempts]) == ([], [4, 4])
