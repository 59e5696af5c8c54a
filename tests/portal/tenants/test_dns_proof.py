"""TXT proofs, against Knot."""

import socket
from contextlib import ExitStack

import dns.flags
import dns.message
import dns.query
import pytest
from django.test import override_settings

from apps.tenants import proofs, sites
from apps.tenants.proofs import lookups
from tests.support.clients import Applicant
from tests.support.knot import knot

pytestmark = pytest.mark.full

VALUE = "ucap-verification=0123456789abcdef"
NAME = "_ucap-challenge"
ZONES = {
    "example.org": "\n".join(
        [
            f'{NAME}.plain TXT "{VALUE}"',
            f'{NAME}.split TXT "{VALUE[:20]}" "{VALUE[20:]} "',
            f"{NAME}.alias CNAME {NAME}.plain",
            f"{NAME}.delegated CNAME proofs.provider.example.",
            *(f'{NAME}.crowded TXT "{number}{"x" * 200}"' for number in range(40)),
            f'{NAME}.crowded TXT "{VALUE}"',
            f"{NAME}.empty A 192.0.2.1",
            f'{NAME}.stale TXT "ucap-verification=older"',
            f'{NAME}.stale TXT "an internal secret"',
            f'{NAME}.longer TXT "{VALUE}0"',
            f'{NAME}.quoted TXT "\\"{VALUE}\\""',
            f'{NAME}.doubled.example.org TXT "{VALUE}"',
            f'{NAME}.unprefixed TXT "{VALUE[18:]}"',
            f'{NAME}.cut TXT "ucap-verification=older"',
            f'{NAME}.cut TXT "{VALUE[:-3]}"',
            f'{NAME}.foreign TXT "an internal secret"',
            f'bare TXT "{VALUE}"',
            'bare TXT "an internal secret"',
            f'{NAME[1:]}.underscore TXT "{VALUE}"',
            f'{NAME}.www.twin TXT "{VALUE}"',
            f"{NAME}.loop CNAME {NAME}.loop",
        ]
    ),
    "provider.example": f'proofs TXT "{VALUE}"',
}


def check(host):
    return proofs.check("dns", sites.origin_key(f"https://{host}"), VALUE)


def resolver_at(port):
    return override_settings(UCAP_DNS_RESOLVERS=[("127.0.0.1", port)])


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with knot(tmp_path_factory.mktemp("knot"), ZONES) as port:
        yield port


@pytest.fixture(autouse=True)
def _use_knot(port, monkeypatch):
    monkeypatch.setattr(lookups, "AUTHORITATIVE_PORT", port)
    with resolver_at(port):
        yield


@pytest.mark.requirement("ENR-2")
@pytest.mark.parametrize("label", ["plain", "split", "alias", "delegated", "crowded"])
def test_a_published_value_is_found_by_either_route(label):
    name = f"{NAME}.{label}.example.org"
    assert VALUE in lookups.txt_values(name)
    assert VALUE in lookups.uncached_txt_values(name)
    assert check(f"{label}.example.org") is None


def test_the_crowded_answer_is_too_big_for_udp(port):
    question = dns.message.make_query(f"{NAME}.crowded.example.org", "TXT", use_edns=True, payload=4096)
    assert dns.query.udp(question, "127.0.0.1", 5, port).flags & dns.flags.TC


@pytest.mark.parametrize(
    ("label", "code", "advice"),
    [
        (
            "absent",
            "no_such_name",
            f"Add a TXT record named {NAME}.absent.example.org with the value {VALUE}",
        ),
        ("empty", "no_txt_record", "exists but has no TXT record"),
        ("stale", "wrong_value", "'ucap-verification=older'"),
        ("longer", "wrong_value", "has other text after it"),
        ("stale", "wrong_value", "another attempt"),
        ("foreign", "wrong_value", "not with our value"),
        ("unprefixed", "wrong_value", '"ucap-verification=" is missing in front'),
        ("cut", "wrong_value", '"def" is missing at the end'),
        ("bare", "misplaced_record", f"at bare.example.org, without {NAME} in front"),
        ("underscore", "misplaced_record", "without the underscore"),
        ("twin", "misplaced_record", "which is for www.twin.example.org"),
        ("www.plain", "misplaced_record", f"panels take as {NAME}.www.plain."),
        ("quoted", "quoted_value", "without them"),
        ("doubled", "doubled_name", f"Enter only {NAME}.doubled as the name"),
    ],
)
def test_each_absence_says_what_to_change(label, code, advice):
    failure = check(f"{label}.example.org")
    assert (failure.code, failure.definite) == (code, True)
    assert advice in str(failure)
    assert "internal secret" not in str(failure)


@pytest.mark.parametrize("host", ["not-served.example", "loop.example.org"])
def test_a_failed_lookup_is_not_absence(host):
    failure = check(host)
    assert (failure.code, failure.definite) == ("lookup_failed", False)


def test_a_timeout_is_not_absence(monkeypatch):
    monkeypatch.setattr(lookups, "LOOKUP_SECONDS", 0.2)
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        with resolver_at(silent.getsockname()[1]):
            failure = check("plain.example.org")
    assert (failure.code, failure.definite) == ("timeout", False)


def test_a_cached_miss_does_not_fail_a_later_try(tmp_path, monkeypatch):
    # A second server with the zone as it used to be answers as a resolver's cache would.
    with knot(tmp_path, {"example.org": ""}) as cache, resolver_at(cache):
        assert lookups.txt_values(f"{NAME}.plain.example.org") is None
        assert check("plain.example.org") is None

        asked = []
        monkeypatch.setattr(dns.query, "tcp", lambda *arguments: asked.append(arguments))
        with override_settings(UCAP_TRUSTED_NETWORKS=[]):
            assert check("plain.example.org").code == "no_such_name"
        assert asked == [], "a name server at a private address was asked"


def test_a_challenge_is_retried_until_the_record_appears(clock, stranger, tmp_path):
    applicant = Applicant(stranger, "https://example.org")
    assert applicant.verify()["last_error_code"] == "no_such_name"
    with ExitStack() as stack:
        updated = stack.enter_context(
            knot(tmp_path, {"example.org": f'{NAME} TXT "{applicant.challenge["value"]}"'})
        )
        stack.enter_context(resolver_at(updated))
        clock.advance(seconds=11)
    assert applicant.get("").json()["status"] == "valid"
