from collections import Counter
from ipaddress import ip_network

import http_sf
import pytest
from django.test import override_settings

from apps.core import rate_limits
from apps.core.models import AuditEntry
from tests.portal import world
from tests.support.clients import Client, ok, refused


@pytest.mark.requirement("API-3")
def test_concurrent_calls_cannot_pass_the_limit(owner, outsider):
    rate_limits.get_storage().reset()
    with override_settings(UCAP_RATE_LIMIT_FACTOR=10 / 600):
        replies = world.run_concurrently(25, lambda _: owner.get("/origins"))
        ok(outsider.get("/origins"))
    assert Counter(reply.status_code for reply in replies) == {200: 10, 429: 15}
    late = next(reply for reply in replies if reply.status_code == 429)
    refused(late, 429, "rate_limited")
    assert 0 < int(late.headers["Retry-After"]) <= 60


def test_answers_say_what_is_left(owner):
    rate_limits.get_storage().reset()
    owner.get("/origins")
    headers = owner.get("/exclusions", status="bad").headers
    assert http_sf.parse(headers["RateLimit-Policy"].encode(), tltype="list") == [
        ("site", {"q": 600, "w": 60})
    ]
    assert http_sf.parse(headers["RateLimit"].encode(), tltype="list")[0][1]["r"] == 598


@pytest.mark.requirement("API-3")
def test_failed_authentication_is_counted_but_locks_no_one_out(owner):
    statuses = [Client(owner.http, f"guess-{number}").get("/requests").status_code for number in range(40)]
    assert statuses == [401] * 30 + [429] * 10
    assert AuditEntry.objects.filter(detail__status=429).count() == 1
    ok(owner.get("/requests"))


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.1", "203.0.113.7", "192.0.2.1"),
        ("10.0.0.1", "198.51.100.1, 203.0.113.7, 10.0.0.2", "203.0.113.7"),
        ("10.0.0.1", "nonsense", "10.0.0.1"),
        ("10.0.0.1", "203.0.113.7:50123", "203.0.113.7"),
        ("10.0.0.1", "198.51.100.1, 203.0.113.7:50123, 10.0.0.2:443", "203.0.113.7"),
        ("10.0.0.1", "[2001:db8::1]:50123", "2001:db8::1"),
        ("10.0.0.1", "[2001:db8::1]", "2001:db8::1"),
        ("10.0.0.1", "2001:db8::1:443", "2001:db8::1:443"),
        ("::ffff:10.0.0.1", "2001:DB8::1", "2001:db8::1"),
    ],
)
def test_forwarded_addresses_count_only_from_trusted_proxies(peer, forwarded, client):
    with override_settings(UCAP_TRUSTED_PROXIES=[ip_network("10.0.0.0/8")]):
        world.http_client(peer).get("/ucap/v1/requests", headers={"X-Forwarded-For": forwarded})
    assert AuditEntry.objects.get(event="api.call").address == client


def test_an_ipv6_subscriber_cannot_escape_by_changing_address():
    replies = [world.http_client(f"2001:db8::{number}").get("/ucap/v1/requests") for number in range(31)]
    assert replies[-1].status_code == 429
    assert world.http_client("2001:db8:0:1::1").get("/ucap/v1/requests").status_code == 401
