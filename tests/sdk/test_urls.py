from contextlib import suppress

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ucap.signatures import WireURL
from ucap.urls import InvalidURL, normalise_path, parse_target

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
PIECES = [*"/\\.;?#@:%[]^|`{}'\"<> aZé\t", "..", "%2e", "%2F", "%3B", "%25", "%ff", "%7e"]
tails = st.lists(st.sampled_from(PIECES), max_size=10).map("".join)


@pytest.mark.parametrize(
    ("url", "origin", "path", "wire"),
    [
        (
            " HTTP://u:p@Example.org.:80/a//b/?q#f\n",
            "https://example.org",
            "/a/b",
            "http://example.org./a//b/?q",
        ),
        ("http://example.org:8080", "http://example.org:8080", "", "http://example.org:8080/"),
        ("https://[0:0::1]/%7e%2f", "https://[::1]", "/~%2F", "https://[::1]/%7e%2f"),
        ("https://[::1]:8443/a/..;x/b", "https://[::1]:8443", "/b", "https://[::1]:8443/a/..;x/b"),
        (
            "https://example.org\\@evil.test/",
            "https://example.org",
            "/@evil.test",
            "https://example.org/@evil.test/",
        ),
    ],
)
def test_a_url_is_taken_apart(url, origin, path, wire):
    target = parse_target(url)
    assert (target.origin, target.path, target.url) == (origin, path, wire)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "/a",
        "ftp://a/",
        "blob:https://a/b",
        "https://./",
        "http://a.0x1/",
        "https://a b/",
        "https://a/\ud800",
        "https://" + "a." * 130,
        "https://a/" + "a" * 16384,
    ],
    ids=lambda url: ascii(url[:20]),
)
def test_what_is_not_an_http_url_is_refused(url):
    with pytest.raises(InvalidURL):
        parse_target(url)


def test_a_path_must_be_absolute():
    with pytest.raises(InvalidURL, match="slash"):
        normalise_path("private")


@seeded
@given(tails)
def test_normalising_twice_changes_nothing(tail):
    target = parse_target(f"https://example.org/{tail}")
    assert parse_target(target.url) == target
    assert normalise_path(target.path or "/") == target.path


@seeded
@given(tails)
def test_the_wire_form_passes_unchanged_through_a_client_and_the_verifier(tail):
    url = parse_target(f"https://example.org/{tail}").url
    assert str(WireURL.parse(url)) == url == "https://example.org" + httpx.URL(url).raw_path.decode()


@seeded
@given(st.sampled_from(["", "http:", "https://", "https://a"]), tails | st.text())
def test_any_text_is_parsed_or_refused(start, tail):
    with suppress(InvalidURL):
        target = parse_target(start + tail)
        assert target.url.isascii()
        assert target.url.endswith(target.request_target)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://1.2/", "http://1.0.0.2/"),
        ("http://a.example/.", "http://a.example/"),
        ("http://a.example/b/%2e%2e/", "http://a.example/"),
    ],
)
def test_a_url_that_looks_plain_is_still_normalised(url, expected):
    assert parse_target(url).url == expected
