"""Usage preferences, further signed headers, and a user-initiated class."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap import Disallowed, HostPaused
from ucap.crawler.hop import Hop
from ucap.crawler.robots import Rules
from ucap.httpx import Client
from ucap.usage import parse_headers


@pytest.mark.parametrize(
    ("usage", "signal", "stated"),
    [
        ("train-ai=y, search=n", None, {"ai-train": True, "search": False}),
        ("train-ai;allow=n, train-ai=y", None, {"ai-train": True}),
        ('train-ai=y, train-ai, search="y", other=n', None, {}),
        ("Search=y", None, {}),
        ("Train-AI = no", None, {"ai-train": False}),
        ("train-ai=n, train-ai=y", None, {"ai-train": False}),
        ("train-ai=y", "ai-train=no", {"ai-train": False}),
        (
            None,
            "search=yes,ai-train=no,use=reference",
            {"search": True, "ai-train": False, "use": "reference"},
        ),
        (None, "AI_INPUT = No; use=full, use=immediate", {"ai-input": False, "use": "immediate"}),
        (None, "ai-train=disallow, research=no, search=maybe", {"ai-train": False}),
    ],
)
def test_headers(usage, signal, stated):
    assert parse_headers(usage, signal).as_dict() == stated


STATEMENTS = st.lists(st.sampled_from(["search", "train-ai", "=y", "=yes", *',;=" (:%@é\n1'])).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(STATEMENTS, STATEMENTS)
def test_nothing_undoes_a_refusal(usage, signal):
    assert parse_headers(usage, f"search=no, {signal}").as_dict()["search"] is False


def test_the_crawlers_own_group_and_the_longest_path_apply():
    text = """User-agent: *
    Content-Usage: train-ai=n
    Content-Usage: /open/ train-ai=y
    Content-Usage: /open/both\ttrain-ai=y
    Content-Usage: /open/both train-ai=n
    Content-Signal: /*.pdf$ ai-input=no

    User-agent: OwnBot
    Content-Usage: train-ai=y"""

    def stated(token, path):
        return Rules(token, text).get_preferences(f"https://example.org{path}").as_dict()

    assert stated("Bot", "/page") == stated("Bot", "/open/both") == {"ai-train": False}
    assert stated("Bot", "/open/a.pdf") == {"ai-train": True, "ai-input": False}
    assert stated("OwnBot", "/a.pdf") == {"ai-train": True}


@pytest.mark.parametrize("uses", [(), ("search", "ai-train"), ("ai-train", "other")])
def test_a_class_with_a_use_that_is_not_refused_may_fetch(uses):
    preferences = parse_headers("train-ai=n", None)
    assert not preferences.refuses_all(uses)
    assert preferences.refuses_all(["ai-train"])


def test_prepare_signs_the_headers_that_it_is_given(crawler, verifier):
    attempt = crawler.prepare("GET", "https://example.org/", headers={"Crawler-Max-Price": " USD 0.01 "})
    assert attempt.headers["crawler-max-price"] == "USD 0.01"
    assert verifier.verify("GET", attempt.url, attempt.headers).request_uuid == attempt.request_uuid
    changed = attempt.headers | {"crawler-max-price": "USD 9"}
    assert verifier.verify("GET", attempt.url, changed).outcome == "invalid"
    for headers in [
        {"Host": "a"},
        {"@path": "/"},
        {'a"': "b"},
        {"a": "b\nc"},
        {"a": "€"},
        {"a": "1", "A": "2"},
    ]:
        with pytest.raises(ValueError, match="sign"):
            crawler.prepare("GET", attempt.url, headers=headers)


def test_a_user_initiated_fetch_never_waits(fleet, new_crawler, site, client_tls):
    fleet.promise(obeys_robots_txt=True, backs_off=True, user_initiated=True)
    answers = {
        "/robots.txt": (200, {}, b"User-agent: *\nCrawl-delay: 200\nDisallow: /private"),
        "/a": (302, {"Location": "/b"}, b""),
        "/b": (302, {"Location": "/c"}, b""),
        "/c": (429, {"Retry-After": "100"}, b""),
    }
    site.respond = lambda request: answers[request.target]
    with (
        new_crawler(max_host_wait=0, max_portal_wait=0) as crawler,
        Client(crawler, verify=client_tls, trust_env=False, follow_redirects=True) as client,
    ):
        assert client.get(f"{site.url}/a").status_code == 429
        with pytest.raises(Disallowed):
            client.get(f"{site.url}/private")
        with pytest.raises(HostPaused):
            client.get(f"{site.url}/a")
    assert [seen.target for seen in site.log] == list(answers)


def test_a_waiting_request_obeys_a_file_that_is_read_again(fleet, new_crawler, site, client_tls, monkeypatch):
    fleet.promise(obeys_robots_txt=True)
    files, sign = [b"", b"User-agent: *\nDisallow: /"], Hop.sign
    site.respond = lambda request: (200, {}, files.pop(0))

    def sign_after_a_refresh(hop, *arguments):
        if hop.connect_url.request_target == "/page" and files:
            crawler.instance().robots.expire(["127.0.0.1"])
        return sign(hop, *arguments)

    monkeypatch.setattr(Hop, "sign", sign_after_a_refresh)
    with (
        new_crawler() as crawler,
        Client(crawler, verify=client_tls, trust_env=False) as client,
        pytest.raises(Disallowed),
    ):
        client.get(f"{site.url}/page")
    assert [seen.target for seen in site.log] == ["/robots.txt"] * 2
