import json
import time

import httpcore
import pytest

from tests.sdk.service import Operator
from ucap import Outcome, Verification
from ucap.client import Client, ClientError, Discovery, DiscoveryError
from ucap.client.doctor import run_checks
from ucap.documents import DIRECTORY_PATH, DIRECTORY_TAG, METADATA_PATH
from ucap.fetch import Fetcher
from ucap.keys import PrivateKey, b64url_decode
from ucap.origin.agents import AgentType

ELSEWHERE = "https://elsewhere.invalid"
TEST_KEY = PrivateKey(b64url_decode("nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"))


@pytest.fixture
def operator(server_tls):
    with Operator(server_tls) as server:
        yield server


@pytest.fixture
def fetcher(client_tls):
    return Fetcher(trusted_networks=["127.0.0.0/8"], ssl_context=client_tls)


@pytest.fixture
def discover(fetcher):
    return Discovery(fetcher).discover


def test_an_operator_is_found_however_it_is_typed(operator, discover):
    operator.publish_metadata(signing=None)
    bare = operator.url.removeprefix("https://")
    for typed in (operator.url, f" {bare}/ ", f'"HTTPS://{bare}"', operator.url + METADATA_PATH):
        assert discover(typed).base == f"{operator.url}/ucap/v1"


@pytest.mark.requirement("DIS-2")
def test_a_request_leads_to_a_service_only_if_its_origin_is_verified(operator, discover):
    for outcome, agent_type in (
        (Outcome.UNVERIFIED, AgentType.DIRECTORY),
        (Outcome.VERIFIED, AgentType.JWKS_URI),
    ):
        with pytest.raises(DiscoveryError):
            discover(Verification(outcome, operator=f"{operator.url}/", agent_type=agent_type))
    assert not operator.log
    assert discover(Verification(Outcome.VERIFIED, operator=operator.url, agent_type=AgentType.DIRECTORY))


@pytest.mark.requirement("DIS-3", "DIS-4")
def test_discovery_needs_https_a_good_certificate_and_no_redirect(operator, discover):
    with pytest.raises(DiscoveryError, match="certificate"):
        Discovery(Fetcher(trusted_networks=["127.0.0.0/8"])).discover(operator.url)
    with Operator(None) as plain:
        with pytest.raises(DiscoveryError, match="https://"):
            discover(plain.url)
        assert not plain.log
        assert Discovery(Fetcher(local=True)).discover(plain.url).base == f"{plain.url}/ucap/v1"
    operator.documents["/moved"] = operator.documents[METADATA_PATH]
    operator.documents[METADATA_PATH] = 302, {"Location": "/moved"}, b""
    with pytest.raises(DiscoveryError, match="Redirects are not followed"):
        discover(operator.url)


@pytest.mark.requirement("DIS-4")
def test_private_addresses_are_refused_also_when_a_name_is_rebound_later(operator, client_tls):
    addresses, dialled = ["10.0.0.1"], []

    def connect(address, port, timeout):
        dialled.append(address)
        return httpcore.SyncBackend().connect_tcp("127.0.0.1", operator.port, timeout)

    options = {"resolve": lambda host, timeout: addresses, "connect": connect, "ssl_context": client_tls}
    discovery = Discovery(Fetcher(trusted_networks=["192.0.2.0/24"], **options))
    operator.publish_metadata(at="https://site.test")
    with pytest.raises(DiscoveryError, match="not at a public address"):
        discovery.discover("site.test")
    addresses[:] = ["192.0.2.1"]
    with pytest.raises(DiscoveryError, match="needs HTTPS"):
        Discovery(Fetcher(local=True, trusted_networks=["192.0.2.0/24"], **options)).discover(
            "http://site.test"
        )
    client = Client(discovery.discover("site.test"), "secret")
    addresses[:] = ["10.0.0.1"]
    with pytest.raises(ClientError, match="not at a public address"):
        client.get_report("1")
    assert dialled == ["192.0.2.1"]


@pytest.mark.requirement("DIS-4")
@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"padding": "x" * 70_000}, "more than"),
        ({"operator": ELSEWHERE}, "If you mean that operator"),
        ({"ucap_version": "2"}, "version"),
        ({"verification_base": "http://elsewhere.invalid/v1"}, "HTTPS"),
        ({"verification_base": None}, "not UCAP metadata"),
    ],
)
def test_bad_metadata_is_refused_and_leads_nowhere(operator, discover, members, message):
    operator.publish_metadata(**members)
    with pytest.raises(DiscoveryError, match=message):
        discover(operator.url)
    assert len(operator.log) == 1


@pytest.mark.requirement("DIS-5")
@pytest.mark.parametrize(
    ("headers", "at", "seconds"),
    [
        ({}, None, 600),
        ({"Age": "500"}, None, 100),
        ({"Cache-Control": "no-store"}, None, 0),
        ({"Cache-Control": "max-age=9999999"}, None, 86_400),
        ({"Cache-Control": "max-age=9999999"}, ELSEWHERE, 3600),
    ],
)
def test_metadata_is_cached_by_https_rules_within_its_signature(operator, fetcher, headers, at, seconds):
    start = now = time.time()
    discovery = Discovery(fetcher, clock=lambda: now)
    operator.publish_metadata(at, {"expires": int(start) + 3600}, headers)
    fetches = []
    for now in (start, start + max(seconds - 2, 0), start + seconds + 1):  # noqa: B007
        discovery.discover(operator.url)
        fetches.append(sum(seen.target == METADATA_PATH for seen in operator.log))
    assert fetches == ([1, 1, 2] if seconds else [1, 2, 3])


@pytest.mark.requirement("DIS-6")
@pytest.mark.parametrize("member", ["verification_base", "authorization_endpoint"])
@pytest.mark.parametrize(
    ("signing", "message"),
    [
        (None, "no signature"),
        ({"tag": DIRECTORY_TAG}, "no signature"),
        ({"keys": [PrivateKey.generate()]}, "no current key"),
        ({"keys": [TEST_KEY]}, "no current key"),
        ({"authority": "other.example"}, "not made for"),
        ({"created": 1, "expires": 2}, "expired"),
        ({"created": 2**33, "expires": 2**34}, "ahead"),
    ],
)
def test_a_service_elsewhere_needs_the_operators_signature(operator, discover, member, signing, message):
    operator.publish_keys([operator.key.public_jwk, TEST_KEY.public_jwk])
    operator.publish_metadata(signing=signing, **{member: ELSEWHERE})
    with pytest.raises(DiscoveryError, match=f"do not vouch.*{message}"):
        discover(operator.url)


@pytest.mark.requirement("DIS-6", "DIS-4")
def test_signed_metadata_cannot_be_changed(operator, discover):
    operator.publish_metadata(ELSEWHERE)
    status, headers, body = signed = operator.documents[METADATA_PATH]
    operator.documents[METADATA_PATH] = (
        status,
        headers,
        body.replace(b"elsewhere.invalid", b"another.invalid"),
    )
    with pytest.raises(DiscoveryError, match="Content-Digest"):
        discover(operator.url)
    operator.documents[METADATA_PATH] = signed
    assert discover(operator.url).delegated


def remarks(operator, fetcher):
    return [" ".join(check) for check in run_checks(operator.url, fetcher) if check.level != "ok"]


def publish_class(conduct=(), **members):
    conduct = {"user_agent": "SearchBot/1.0", "obeys_robots_txt": True} | dict(conduct)

    def publish(operator):
        operator.documents["/bot"] = (200, {}, b"")
        classes = [{"name": "search", "purpose": "An index.", "conduct": conduct} | members]
        operator.publish_metadata(documentation=f"{operator.url}/bot", crawler_classes=classes)

    return publish


def add_key(**members):
    return lambda operator: operator.publish_keys([operator.key.public_jwk | members])


def serve(path, *response):
    return lambda operator: operator.documents.update({path: response})


@pytest.mark.parametrize(
    "publish",
    [
        publish_class(),
        publish_class({"obeys_robots_txt": False, "user_initiated": True}),
        publish_class(purpose="", retired_at="2027-01-01T00:00:00Z"),
    ],
)
def test_the_doctor_finds_nothing_wrong_with_a_sound_operator(operator, fetcher, publish):
    publish(operator)
    assert remarks(operator, fetcher) == []


@pytest.mark.parametrize(
    ("harm", "remark"),
    [
        (add_key(d="secret"), "directory fault Key 1 has its private half"),
        (add_key(kid="short"), "directory warning Key 1 has a kid that is not its thumbprint"),
        (add_key(nbf=1_700_000_000_000), "directory warning Key 1 gives nbf or exp in milliseconds"),
        (add_key(exp=1), "directory fault It has no key that verifiers accept"),
        (add_key(crv="X25519"), "directory warning Key 1 is ignored"),
        (add_key(**TEST_KEY.public_jwk), "directory fault Key 1 is a published test key"),
        (add_key(padding="x" * 40_000), "directory fault It is over"),
        (
            lambda o: o.publish_keys([o.key.public_jwk, PrivateKey.generate().public_jwk]),
            "It is not signed by",
        ),
        (
            lambda o: o.publish_keys([], **{"Content-Type": "text/html"}),
            "directory fault It is served as text/html",
        ),
        (lambda o: o.publish_keys([], **{"Cache-Control": "no-store"}), "does not ask to be cached"),
        (serve(DIRECTORY_PATH, 403, {}, b""), "answered 403"),
        (serve(DIRECTORY_PATH, 200, {}, json.dumps([]).encode()), "not a JSON Web Key Set"),
        (serve(METADATA_PATH, 200, {}, b"<html>"), "is not UCAP metadata"),
        (lambda o: o.publish_metadata(signing=None), "metadata warning It has no signature"),
        (lambda o: o.publish_metadata(retention_days=None), "metadata fault It has no retention_days"),
        (lambda o: o.replies.append((200, {}, {})), "api fault A lookup without a token got 200"),
        (lambda o: o.replies.append((401, {}, {})), "without problem details"),
        (
            lambda o: o.publish_keys([PrivateKey.generate().public_jwk]),
            "cloudflare warning It uses only Ed25519",
        ),
        (lambda o: None, "cloudflare warning It needs a public page"),
        (lambda o: o.publish_metadata(documentation=f"{o.url}/bot"), "/bot answered 401"),
        (publish_class(signature_agent="dictionary"), "crawler set search --signature-agent string"),
        (publish_class({"user_agent": "Bot"}), "under 5 characters"),
        (publish_class({"obeys_robots_txt": False}), "search does not read robots.txt"),
        (publish_class(purpose=""), "search states no purpose"),
    ],
)
def test_the_doctor_explains_each_fault(operator, fetcher, harm, remark):
    harm(operator)
    assert remark in "\n".join(remarks(operator, fetcher))
