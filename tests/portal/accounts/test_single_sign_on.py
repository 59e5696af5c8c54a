import socket
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.conf import settings
from django.test import override_settings
from oidc_provider_mock import run_server_in_thread

from apps.accounts.actions import add_staff, remove_staff, user_for
from apps.accounts.models import User
from apps.core.audit import SYSTEM
from tests.portal.accounts.steps import App, is_signed_in
from tests.portal.visitors import Visitor
from tests.support.clients import withdraw
from tests.support.websites import ScriptedWebsite

OPS = "ops@bots.example.net"


@pytest.fixture(scope="module")
def issuer():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
        with run_server_in_thread() as server:
            yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def provider(issuer):
    client = {"UCAP_OIDC_CLIENT_ID": "portal", "UCAP_OIDC_CLIENT_SECRET": "secret"}
    with override_settings(UCAP_OIDC_ISSUER=issuer, **client), httpx.Client(trust_env=False) as http:
        add_staff(SYSTEM, OPS, "lead")

        def vouch(visitor, subject="1", action=None, **claims):
            """Returns where the provider sends the browser back to."""
            http.put(f"{issuer}/users/{subject}", json={"email": OPS, "email_verified": True} | claims)
            [link] = visitor.get("/staff/people").tree.cssselect("a[href^='/account/sso']")
            there = visitor.http.get(link.get("href"), follow_redirects=False).headers["Location"]
            query = parse_qs(urlsplit(there).query)
            assert there.startswith(issuer)
            assert query["redirect_uri"] == [f"{settings.UCAP_BASE_URL}/account/sso/callback"]
            assert query["code_challenge_method"] == ["S256"]
            return http.post(there, data={"action": action} if action else {"sub": subject}).headers[
                "Location"
            ]

        yield vouch


def sign_on(provider, subject="1", **claims):
    visitor = Visitor()
    return visitor.get(provider(visitor, subject, **claims))


def test_staff_sign_on_and_still_need_our_second_factor(provider):
    setup = sign_on(provider, email=OPS.upper())
    app = App(setup)
    assert setup.press("Turn on", code=app.code()).follow("continue").all("h1") == ["People"]
    again = sign_on(provider)
    assert not is_signed_in(again.visitor)
    assert again.press("Continue", code=app.code(1)).path == "/staff/people"


def test_the_first_subject_is_the_only_one_until_the_role_ends(provider):
    assert is_signed_in(sign_on(provider).visitor)
    assert sign_on(provider, "2").status == 403
    assert is_signed_in(sign_on(provider, email="renamed@bots.example.net").visitor)
    remove_staff(SYSTEM, User.objects.get())
    assert sign_on(provider).status == 403
    add_staff(SYSTEM, OPS, "lead")
    assert is_signed_in(sign_on(provider, "2").visitor)


def test_nobody_else_gets_in_or_gets_an_account(provider):
    user_for("ada@example.org")
    for claims in (
        {"email_verified": False},
        {"email_verified": "false"},
        {"email": "ada@example.org"},
        {"email": "new@bots.example.net"},
        {"email": "ops@bots.\u0435xample.net"},
        {"email": None},
        {"action": "deny"},
    ):
        page = sign_on(provider, **claims)
        assert (page.status, is_signed_in(page.visitor)) == (403, False), claims
    assert User.objects.count() == 2


def test_a_mailbox_in_doubt_cannot_be_bound(provider, clock, owner, dns):
    add_staff(SYSTEM, "ada@example.org", "lead")
    withdraw(dns, owner.challenge)
    owner.post(f"/origins/{owner.claim_uuid}/verify")
    assert sign_on(provider, email="ada@example.org").status == 403


def test_an_answer_works_only_in_the_browser_that_asked(provider):
    visitor = Visitor()
    answer = provider(visitor)
    assert Visitor().get(answer).status == 403
    assert is_signed_in(visitor.get(answer).visitor)


def test_without_a_provider():
    assert "single sign-on" not in Visitor().get("/account/login/").text
    assert Visitor().get("/account/sso").status == Visitor().get("/account/sso/callback").status == 404
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with override_settings(UCAP_OIDC_ISSUER=f"http://127.0.0.1:{deaf.getsockname()[1]}"):
            assert "cannot be reached" in Visitor().get("/account/sso").text


def test_the_providers_certificate_is_checked_against_the_operators_roots(authority):
    with ScriptedWebsite(authority, "127.0.0.1") as server, override_settings(UCAP_OIDC_ISSUER=server.origin):
        with override_settings(UCAP_CA_BUNDLE=None):
            assert Visitor().get("/account/sso").status == 503
        assert server.requested == []
        Visitor().get("/account/sso")
        assert server.requested == ["/.well-known/openid-configuration"]
