import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ucap import Outcome, Reason, Verifier
from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH
from ucap.keys import PrivateKey
from ucap.signer import Signer

KEY, NEXT_KEY = PrivateKey.generate(), PrivateKey.generate()
URL, ID = "https://example.org/", "550e8400-e29b-41d4-a716-446655440000"


class Origin:
    """A website that gets requests from an operator whose directory is on `site`."""

    now = 1_800_000_000

    def __init__(self, site, **options):
        self._operator = site.url
        self._verifier = Verifier(clock=lambda: self.now, **options)

    def receive(self, key=KEY, after=0, operator=None):
        self.now += after
        headers = Signer(key, operator or self._operator).sign("GET", URL, ID, self.now, self.now + 60)
        return self._verifier.verify("GET", URL, headers)


def publish(site, *keys, cache_control="max-age=600"):
    body = json.dumps(
        {"keys": ["junk", {"kty": "RSA"}, *(key.public_jwk for key in keys)], "more": 1}
    ).encode()
    headers = {"Content-Type": f"{DIRECTORY_MEDIA_TYPE}; charset=utf-8", "Cache-Control": cache_control}
    site.respond = lambda request: (200, headers, body)


@pytest.fixture
def origin(site, client_tls):
    publish(site, KEY)
    return Origin(site, trusted_networks=["127.0.0.0/8"], ssl_context=client_tls)


@pytest.mark.parametrize(
    ("cache_control", "seconds"),
    [
        ("public, max-age=600", 600),
        ("no-store", 30),
        ("max-age=0", 30),
        ("", 300),
        ("max-age=99999999", 86400),
    ],
)
def test_a_directory_is_cached_for_a_bounded_time(origin, site, cache_control, seconds):
    publish(site, KEY, cache_control=cache_control)
    assert origin.receive().operator == origin.receive(after=seconds - 1).operator == site.url
    assert [seen.target for seen in site.log] == [DIRECTORY_PATH]
    origin.receive(after=1)
    assert len(site.log) == 2


def test_a_failed_fetch_keeps_keys_and_a_successful_one_drops_them(origin, site):
    origin.receive()
    site.respond = lambda request: (500, {}, b"")
    assert origin.receive(after=601).outcome is Outcome.VERIFIED
    publish(site, NEXT_KEY)
    assert origin.receive(after=30).reason is Reason.UNKNOWN_KEY


def test_an_unknown_key_causes_a_new_fetch_but_not_at_once(origin, site):
    origin.receive()
    publish(site, KEY, NEXT_KEY)
    assert origin.receive(NEXT_KEY, after=29).reason is Reason.UNKNOWN_KEY
    assert origin.receive(NEXT_KEY, after=1).outcome is Outcome.VERIFIED


@pytest.mark.parametrize(
    "response",
    [
        (302, {"Location": "/keys"}, b""),
        (200, {}, b"<html>"),
        (200, {}, b'{"keys": 1}'),
        (200, {}, b"[" * 30_000),
        (200, {}, bytes(40_000)),
    ],
    ids=["redirect", "html", "shape", "nesting", "size"],
)
def test_a_bad_directory_leaves_a_request_unverified_and_is_not_hammered(origin, site, response):
    site.respond = lambda request: response
    for result in (origin.receive(), origin.receive()):
        assert (result.outcome, result.reason) == (Outcome.UNVERIFIED, Reason.DIRECTORY_UNAVAILABLE)
    assert len(site.log) == 1


@pytest.mark.requirement("DIS-4")
def test_a_private_address_is_not_fetched_unless_trusted(site, client_tls):
    assert "not at a public address" in Origin(site, ssl_context=client_tls).receive().detail
    assert not site.log


def test_a_pinned_directory_is_never_fetched(site, client_tls):
    pinned = {f"{site.url}/": {"keys": [KEY.public_jwk]}}
    origin = Origin(site, directories=pinned, trusted_networks=["127.0.0.0/8"], ssl_context=client_tls)
    assert (origin.receive().reason, origin.receive(NEXT_KEY).reason) == (None, Reason.UNKNOWN_KEY)
    assert not site.log


def test_simultaneous_requests_share_one_fetch(origin, site):
    respond = site.respond
    site.respond = lambda request: time.sleep(0.1) or respond(request)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: origin.receive().outcome, range(8))) == {Outcome.VERIFIED}
    assert len(site.log) == 1


def test_made_up_operators_neither_grow_the_cache_nor_push_out_real_ones(origin, site, monkeypatch):
    monkeypatch.setattr("ucap.origin.directories.MAX_DIRECTORIES", 3)
    origin.receive()
    asked = []
    monkeypatch.setattr(
        "ucap.fetch.Fetcher._addresses", lambda self, host, deadline: asked.append(host) or []
    )
    for name in "abcda":
        origin.receive(operator=f"https://{name}.invalid")
    assert len(asked) == 5
    assert origin.receive().outcome is Outcome.VERIFIED
