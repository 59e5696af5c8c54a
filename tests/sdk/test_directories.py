import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from uuid import uuid4

import pytest

from ucap import Outcome, Reason, Verifier
from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH
from ucap.keys import PrivateKey, b64url_decode
from ucap.signatures import sign_fields
from ucap.signer import Signer

KEY, NEXT_KEY = PrivateKey.generate(), PrivateKey.generate()
URL = "https://example.org/"


class Origin:
    """A website that gets requests from an operator whose directory is on `site`."""

    now = 1_800_000_000

    def __init__(self, site, **options):
        self._operator = site.url
        self._verifier = Verifier(clock=lambda: self.now, **options)

    def receive(self, key=KEY, after=0, operator=None):
        self.now += after
        headers = Signer(key, operator or self._operator).sign(
            "GET", URL, str(uuid4()), self.now, self.now + 60
        )
        return self._verifier.verify("GET", URL, headers)

    def receive_from(self, url, agent_type):
        member = f'"{url}";type={agent_type}'
        covered = {'"@authority"': "example.org", '"signature-agent";key="a"': member}
        parameters = {"created": self.now, "expires": self.now + 60, "tag": "web-bot-auth"}
        headers = sign_fields([KEY], covered, parameters) | {"Signature-Agent": f"a={member}"}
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
    monkeypatch.setattr("ucap.origin.cache.MAX_DOCUMENTS", 3)
    origin.receive()
    asked = []
    monkeypatch.setattr(
        "ucap.fetch.Fetcher._addresses", lambda self, host, deadline: asked.append(host) or []
    )
    for name in "abcda":
        origin.receive(operator=f"https://{name}.invalid")
    assert len(asked) == 5
    assert origin.receive().outcome is Outcome.VERIFIED


KEY_SET = {"keys": [KEY.public_jwk]}


def serve(site, documents):
    site.respond = lambda request: (200, {}, json.dumps(documents[request.target]).encode())


def test_a_key_set_at_any_url_names_only_that_url(origin, site):
    serve(site, {"/%7eme/keys?v=1": KEY_SET, DIRECTORY_PATH: {"keys": []}})
    result = origin.receive_from(f"{site.url}/%7eme/keys?v=1#part", "jwks_uri")
    assert (result.operator, result.agent_type) == (f"{site.url}/~me/keys", "jwks_uri")
    assert origin.receive().reason is Reason.UNKNOWN_KEY


@pytest.mark.parametrize(
    ("card", "fault"),
    [
        ({"jwks": KEY_SET}, ""),
        ({"jwks_uri": "SITE/keys"}, ""),
        ({"jwks": KEY_SET, "client_id": "SITE/other"}, "client_id is another URL"),
        ({"jwks": KEY_SET, "jwks_uri": "SITE/keys"}, "exactly one"),
        ({"jwks_uri": "SITE/card"}, "not a JSON Web Key Set"),
        ({}, "exactly one"),
    ],
)
def test_a_client_metadata_document_holds_or_links_its_keys(origin, site, card, fault):
    card = json.loads(json.dumps({"client_id": "SITE/card"} | card).replace("SITE", site.url))
    serve(site, {"/card": card, "/keys": KEY_SET})
    result = origin.receive_from(f"{site.url}/card", "cimd")
    assert result.operator == (None if fault else f"{site.url}/card")
    assert fault in result.detail


def test_a_published_test_key_counts_only_when_pinned(origin, site):
    rfc_8037 = PrivateKey(b64url_decode("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"))
    publish(site, rfc_8037)
    assert origin.receive(rfc_8037).reason is Reason.TEST_KEY
    assert Origin(site, directories={site.url: {"keys": [rfc_8037.public_jwk]}}).receive(rfc_8037).operator


def test_a_stale_directory_is_revalidated(origin, site):
    dates = {"Expires": formatdate(time.time() + 600, usegmt=True)}  # counted from the server's Date
    site.respond = lambda request: (200, dates | {"Age": "100", "ETag": '"1"'}, json.dumps(KEY_SET).encode())
    origin.receive(), origin.receive(after=450)
    assert len(site.log) == 1
    site.respond = lambda request: (304, {"Cache-Control": "max-age=1000"}, b"")
    assert origin.receive(after=51).operator == origin.receive(after=999).operator == site.url
    assert [seen.headers["If-None-Match"] for seen in site.log] == [None, '"1"']


def test_failures_back_off_and_obey_retry_after_for_up_to_five_minutes(origin, site):
    site.respond = lambda request: (500, {}, b"")
    assert [origin.receive(after=seconds) and len(site.log) for seconds in (0, 30, 44, 16)] == [1, 2, 2, 3]
    site.respond = lambda request: (503, {"Retry-After": "9999"}, b"")
    assert [origin.receive(after=seconds) and len(site.log) for seconds in (120, 299, 1)] == [4, 4, 5]


def test_made_up_urls_cannot_flood_one_host_or_shut_out_its_directory(origin, site, monkeypatch):
    monkeypatch.setattr("ucap.origin.cache.MAX_URLS_PER_HOST", 2)
    reasons = [origin.receive_from(f"{site.url}/keys?{number}", "jwks_uri").reason for number in range(4)]
    assert (reasons, len(site.log)) == ([None, None, Reason.TOO_MANY_FETCHES, Reason.TOO_MANY_FETCHES], 2)
    assert origin.receive(after=29).operator == site.url
    origin.now += 1
    assert origin.receive_from(f"{site.url}/keys?4", "jwks_uri").reason is None


def test_fetches_at_once_are_bounded(site, client_tls, monkeypatch):
    monkeypatch.setattr("ucap.origin.cache.MAX_FETCHES", 1)
    origin = Origin(site, trusted_networks=["127.0.0.0/8"], ssl_context=client_tls)
    asked, release = threading.Event(), threading.Event()
    site.respond = lambda request: (
        asked.set() or (release.wait(60) and (200, {}, json.dumps(KEY_SET).encode()))
    )
    with ThreadPoolExecutor(1) as pool:
        pool.submit(origin.receive_from, f"{site.url}/slow", "jwks_uri")
        assert asked.wait(60)
        refused = origin.receive_from(f"{site.url}/next", "jwks_uri")
        release.set()
    assert refused.reason is Reason.TOO_MANY_FETCHES
    assert origin.receive_from(f"{site.url}/next", "jwks_uri").reason is None
