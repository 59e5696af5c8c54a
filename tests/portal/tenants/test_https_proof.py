"""Well-known file proofs, against a real TLS server."""

import threading

import httpx
import pytest
import trustme
from django.test import override_settings

from apps.tenants import proofs, sites
from apps.tenants.proofs import well_known
from tests.support.clients import Applicant
from tests.support.websites import ScriptedWebsite

VALUE = "ucap-verification=0123456789abcdef"


def check(website):
    return proofs.check("https", sites.origin_key(website.origin), VALUE)


def serve(website, *answer):
    website.pages[httpx.URL(well_known.file_url(website.origin, VALUE)).path] = answer


@pytest.mark.requirement("ENR-1", "ENR-2")
def test_the_worker_enrolls_a_site_by_its_file(stranger, website):
    applicant = Applicant(stranger, website.origin, method="https")
    assert applicant.challenge["url"].startswith(f"{website.origin}/.well-known/")
    assert applicant.verify()["last_error_code"] == "no_such_file"
    applicant.publish(website)
    assert applicant.verify()["status"] == "valid"
    assert applicant.collect().claim()["method"] == "https"


def test_a_bom_trailing_space_and_a_same_origin_redirect_are_fine(website):
    serve(website, 301, {"Location": "/files/proof.txt"}, b"")
    website.pages["/files/proof.txt"] = (200, {}, f"{VALUE} \r\n".encode("utf-8-sig"))
    assert check(website) is None


@pytest.mark.requirement("ENR-3")
def test_a_server_that_echoes_the_path_proves_nothing(stranger, website):
    website.otherwise = lambda path: (200, {}, b"ucap-verification=" + path.rpartition("/")[2].encode())
    assert Applicant(stranger, website.origin, method="https").verify()["last_error_code"] == "wrong_value"


@pytest.mark.parametrize(
    ("answer", "code", "definite", "advice"),
    [
        ((404, {}, VALUE.encode()), "no_such_file", True, VALUE),
        ((200, {}, b"private words"), "wrong_value", True, VALUE),
        ((200, {}, f"\n<!DOCTYPE html><p>{VALUE}".encode()), "html_page", True, "catch-all"),
        ((200, {}, b"x" * 100_000), "too_large", True, "Serve only the value"),
        (
            (301, {"Location": "https://www.web.example/x"}, b""),
            "redirect_elsewhere",
            True,
            "Enroll https://www.web.example",
        ),
        ((302, {"Location": "#again"}, b""), "bad_redirect", False, "more than 3"),
        ((302, {"Location": "ftp://web.example/"}, b""), "bad_redirect", False, "invalid URL"),
        ((403, {"CF-Mitigated": "challenge"}, b"<html>"), "firewall_challenge", False, "through it"),
        ((202, {"x-amzn-waf-action": "challenge"}, b""), "firewall_challenge", False, "DNS method"),
        ((503, {}, b"<title>Just a moment...</title>"), "firewall_challenge", False, "through it"),
        ((500, {}, b"private words"), "http_error", False, "500"),
    ],
    ids=lambda value: value if isinstance(value, str) and "_" in value else "",
)
def test_each_failure_says_what_to_change(website, answer, code, definite, advice):
    serve(website, *answer)
    failure = check(website)
    assert (failure.code, failure.definite) == (code, definite)
    assert advice in str(failure)
    assert "private words" not in str(failure)


@pytest.mark.parametrize("fault", ["another authority", "another name"])
def test_a_bad_certificate_proves_nothing(authority, dns, fault):
    dns.publish("web.example", "A", "127.0.0.1")
    issuer, name = (
        (trustme.CA(), "web.example") if fault == "another authority" else (authority, "other.example")
    )
    with ScriptedWebsite(issuer, name) as website:
        website.origin = f"https://web.example:{website.server_port}"
        serve(website, 200, {}, VALUE.encode())
        failure = check(website)
    assert (failure.code, failure.definite, website.requested) == ("bad_certificate", False, [])


def test_a_slow_server_times_out(website, monkeypatch):
    monkeypatch.setattr(well_known, "FETCH_SECONDS", 0.3)
    checked = threading.Event()
    website.otherwise = lambda path: checked.wait(60) and (200, {}, VALUE.encode())
    assert check(website).code == "timeout"
    checked.set()


def test_a_name_without_an_address_is_told_apart(website, dns):
    dns.records.clear()
    assert check(website).code == "no_such_name"


def test_a_private_address_is_not_dialled_unless_trusted(website):
    serve(website, 200, {}, VALUE.encode())
    with override_settings(UCAP_TRUSTED_NETWORKS=[]):
        assert check(website).code == "refused_address"
    assert website.requested == []
