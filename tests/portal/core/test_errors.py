import gzip
from ipaddress import ip_network

import pytest
from django.db import OperationalError, connection
from django.test import override_settings

from apps.records import disclosure
from tests.portal import world
from tests.support.clients import ok, refused

JSON = {"Content-Type": "application/json"}


@pytest.mark.requirement("API-1")
@pytest.mark.parametrize(
    "path", ["/ucap/v1/nothing", "/ucap/v1/exclusions/", "/ucap/v1/requests/12", "/x%00y"]
)
def test_unknown_routes_are_problems(path):
    problem = refused(world.http_client().get(path), 404, "not_found")
    assert problem.keys() == {"type", "title", "status", "code", "detail"}


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE", "OPTIONS", "DISPATCH"])
def test_another_method_is_refused_with_the_allowed_ones(owner, method):
    response = owner.request(method, "/exclusions")
    refused(response, 405, "method_not_allowed")
    assert response.headers["Allow"] == "GET, HEAD, POST"


@pytest.mark.requirement("API-1")
def test_a_crash_is_a_problem_that_reveals_nothing(owner, monkeypatch, caplog):
    monkeypatch.setattr(disclosure, "search", lambda *arguments, **options: {}["internal-name"])
    response = owner.get("/requests")
    refused(response, 500, "internal_error")
    assert "internal-name" not in response.text
    assert "internal-name" in caplog.text


@pytest.mark.parametrize("path", ["/ucap/v1/requests", "/readyz", "/bot"])
def test_a_database_outage_is_a_503(owner, path):
    def fail(*arguments):
        raise OperationalError("the server went away")

    with connection.execute_wrapper(fail):
        response = owner.http.get(path, headers={"Authorization": f"Bearer {owner.token}"})
        ok(owner.http.get("/healthz"))
    refused(response, 503, "unavailable")
    assert int(response.headers["Retry-After"]) > 0


def test_validation_errors_point_at_each_field(owner):
    body = {"origin": owner.origin, "scope": {"type": "planet"}, "duration": "soon"}
    problem = refused(owner.post("/exclusions", body), 400, "invalid")
    assert [error["pointer"] for error in problem["errors"]] == ["#/scope/type", "#/duration"]
    lines = {"requests": [{"request_uuid": owner.token_uuid}, {"request_uuid": "x"}]}
    problem = refused(owner.post("/requests/verify", lines), 400, "invalid")
    assert [error["pointer"] for error in problem["errors"]] == ["#/requests/1/request_uuid"]


@pytest.mark.parametrize(
    ("content", "status", "code"),
    [
        (b"{", 400, "malformed"),
        (b'{"type": "\xff"}', 400, "malformed"),
        (b'{"type": "\\ud800"}', 400, "malformed"),
        (b'{"evidence": [{"a\\u0000": 1}]}', 400, "malformed"),
        (b'{"evidence": [{"a": NaN}]}', 400, "malformed"),
        (b"[" * 20 + b"]" * 20, 400, "malformed"),
        (b"[" * 100_000, 400, "malformed"),
        (b"[]", 400, "invalid"),
        (b"null", 400, "invalid"),
        (b" " * 300_000, 413, "too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_bodies_are_refused(owner, content, status, code):
    refused(owner.post("/abuse-reports", content=content, headers=JSON), status, code)


def test_compression_does_not_get_around_the_size_limit(owner):
    headers = {**JSON, "Content-Encoding": "gzip"}
    bomb = gzip.compress(b" " * 50_000_000)
    refused(owner.post("/abuse-reports", content=bomb, headers=headers), 413, "too_large")
    refused(owner.post("/abuse-reports", content=b"not gzip", headers=headers), 400, "malformed")


def test_a_body_needs_its_media_type_but_may_have_a_charset_and_a_bom(owner):
    refused(owner.post("/requests/verify", data={"a": "b"}), 415, "unsupported_media_type")
    headers = {"Content-Type": "Application/JSON; charset=utf-8", "Accept": "text/html"}
    assert ok(owner.post("/requests/verify", content=b'\xef\xbb\xbf{"requests": []}', headers=headers))


@pytest.mark.requirement("API-1")
def test_plain_http_is_refused_off_loopback():
    plain = world.http_client("192.0.2.9", "http://verify.bots.example.net")
    refused(plain.get("/.well-known/ucap"), 403, "https_required")
    refused(plain.get("/.well-known/ucap", headers={"X-Forwarded-Proto": "https"}), 403, "https_required")
    ok(plain.get("/readyz"))
    with override_settings(UCAP_TRUSTED_PROXIES=[ip_network("192.0.2.0/24")]):
        response = plain.get("/.well-known/ucap", headers={"X-Forwarded-Proto": "https"})
        assert "max-age" in response.headers["Strict-Transport-Security"]
        refused(plain.get("/.well-known/ucap", headers={"X-Forwarded-Proto": "http"}), 403, "https_required")


def test_another_host_is_refused():
    refused(world.http_client().get("/bot", headers={"Host": "rebound.example"}), 400, "unknown_host")
