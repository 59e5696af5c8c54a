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


def serve(website, *answer, extension=""):
    website.pages[httpx.URL(well_known.file_url(website.origin, VALUE)).path + extension] = answer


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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_the_file_may_be_in_any_encoding_that_windows_saves(website, encoding):
    serve(website, 200, {}, f"\ufeff{VALUE}\r\n".encode(encoding))
    assert check(website) is None


@pytest.mark.parametrize(
    "without", [(404, {}, b""), (403, {}, b""), (200, {}, b"<html>"), (301, {"Location": "//a.example"}, b"")]
)
def test_the_file_may_have_an_extension(website, without):
    serve(website, *without)
    serve(website, 200, {}, VALUE.encode(), extension=".txt")
    assert check(website) is None
    serve(website, 200, {}, VALUE[:-2].encode(), extension=".txt")
    assert ".txt is cut short" in str(check(website))


@pytest.mark.parametrize(("status", "definite"), [(404, True), (403, True), (429, False), (502, False)])
def test_only_an_outage_under_the_other_name_leaves_absence_in_doubt(website, status, definite):
    serve(website, 404, {}, b"")
    serve(website, status, {}, b"", extension=".txt")
    assert check(website).definite == definite


@pytest.mark.requirement("ENR-3")
def test_a_server_that_echoes_the_path_proves_nothing(stranger, website):
    website.otherwise = lambda path: (200, {}, b"ucap-verification=" + path.rpartition("/")[2].encode())
    assert Applicant(stranger, website.origin, method="https").verify()["last_error_code"] == "wrong_value"


@pytest.mark.parametrize(
    ("answer", "code", "definite", "advice"),
    [
        ((404, {}, VALUE.encode()), "no_such_file", True, VALUE),
        ((404, {}, b""), "no_such_file", True, "needs an extension"),
        ((200, {}, b"\n"), "wrong_value", True, "is empty"),
        ((200, {}, f'"{VALUE}"'.encode()), "quoted_value", True, "without them"),
        ((200, {}, VALUE[18:].encode()), "wrong_value", True, "lacks its start"),
        ((200, {}, f"{VALUE} private words".encode()), "wrong_value", True, "other text after it"),
        ((200, {}, rb"{\rtf1 " + VALUE.encode()), "wrong_value", True, "plain text"),
        ((200, {}, b"ucap-verification=99999999"), "wrong_value", True, "another attempt"),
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
