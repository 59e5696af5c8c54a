import socket
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from django.conf import settings
from django.test import override_settings

from apps.accounts.actions import add_staff, get_or_create_user, remove_staff
from apps.accounts.models import User
from apps.core.audit import SYSTEM
from tests.portal import world
from tests.portal.accounts.provider import running_provider
from tests.portal.accounts.steps import (
    PASSWORD,
    App,
    add_second_factor,
    ask_for_link,
    is_signed_in,
    prove_mailbox,
    sign_in,
    sign_up,
    staff_link,
)
from tests.portal.visitors import Visitor
from tests.support.clients import ok, refused, unpublish
from tests.support.websites import ScriptedWebsite
from ucap_portal.settings.sign_in import _issuer

OPS = "ops@bots.example.net"
ABSENT = object()


@pytest.fixture
def provider():
    with running_provider() as issuer, httpx.Client(trust_env=False) as http:
        add_staff(SYSTEM, OPS, "lead")

        def vouch(visitor, subject="1", action=None, page=None, **claims):
            """Returns where the provider sends the browser back to."""
            claims = {"email": OPS, "email_verified": True} | claims
            given = {name: value for name, value in claims.items() if value is not ABSENT}
            http.put(f"{issuer}/users/{subject}", json=given)
            [link] = (page or visitor.get("/staff/people")).tree.cssselect("a[href^='/account/sso']")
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
    get_or_create_user("ada@example.org")
    for claims in (
        {"email_verified": False},
        {"email_verified": "false"},
        {"email_verified": False, "xms_edov": True},
        {"email_verified": ABSENT, "xms_edov": False},
        {"email_verified": ABSENT, "xms_edov": "0"},
        {"email_verified": ABSENT, "email": "ada@example.org"},
        {"email_verified": ABSENT, "email": ABSENT, "xms_edov": True, "upn": OPS},
        {"email": "ada@example.org"},
        {"email": "new@bots.example.net"},
        {"email": "ops@bots.\u0435xample.net"},
        {"email": None},
        {"action": "deny"},
    ):
        page = sign_on(provider, **claims)
        assert (page.status, is_signed_in(page.visitor)) == (403, False), claims
    assert User.objects.count() == 2


def test_entra_id_verifies_an_address_with_its_own_claim(provider):
    assert sign_on(provider, email_verified=ABSENT, xms_edov=True).all("#key")


def test_an_address_that_the_provider_says_nothing_of_is_verified_by_mail_once(provider, clock, mailbox):
    impostor = sign_on(provider, "2", email_verified=ABSENT).press("Send the code")
    assert impostor.press("Continue", code="12345678").errors
    assert not is_signed_in(impostor.visitor)
    assert not User.objects.get().oidc_identity

    assert prove_mailbox(sign_on(provider, email_verified=ABSENT), mailbox, OPS).all("#key")
    assert is_signed_in(sign_on(provider, email_verified=ABSENT).visitor)
    assert impostor.press("Send a new code").status == 403
    assert sign_on(provider, "2", email_verified=ABSENT).status == 403


@pytest.mark.parametrize("tenant", ["common", "Organizations", "consumers"])
def test_an_entra_id_issuer_names_one_tenant(tenant):
    with pytest.raises(ValueError, match="your own tenant's id"):
        _issuer(f"https://login.microsoftonline.com/{tenant}/v2.0")
    assert _issuer("https://login.microsoftonline.com/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0")


def test_staff_have_no_way_in_by_password_or_mailbox(provider, clock, mailbox):
    with override_settings(UCAP_OIDC_ISSUER=None):
        earlier = sign_up(mailbox, OPS)
        link = ask_for_link(mailbox, OPS)
    assert not is_signed_in(earlier)
    assert "Use single sign-on" in sign_in(OPS).errors[0]
    assert "no longer works" in Visitor().get(link).text
    assert ask_for_link(mailbox, OPS, "single sign-on").endswith("/account/sso")
    sign_up(mailbox)
    assert sign_in().path == "/account"


def test_the_provider_confirms_a_session_every_hour(provider, clock):
    visitor = sign_on(provider).visitor
    app = add_second_factor(visitor)
    User.objects.update(staff_role="administrator")
    form = visitor.get("/staff/people/new")
    clock.advance(minutes=61)
    for path in ("/staff/people", "/account/email", "/organisations"):
        assert visitor.get(path).all("h1") == ["Continue with single sign-on"]
    asked = form.press("Add to staff", email="new@bots.example.net", role="lead")
    assert asked.response.headers["Refresh"].startswith("0; url=/account/sso?next=")
    assert visitor.get(provider(visitor, action="deny")).status == 403
    assert not is_signed_in(visitor)

    back = visitor.get(provider(visitor, page=asked))
    assert (back.path, "new@bots.example.net" in back.response.text) == (form.path, True)
    assert back.press("Add to staff").press("Continue", code=app.code()).path == form.path


def test_a_link_from_the_command_line_works_for_a_working_day_without_the_provider(provider, clock):
    visitor = Visitor().get(staff_link(OPS)).press("Sign in").visitor
    add_second_factor(visitor)
    assert visitor.post("/account/password", password=PASSWORD).status == 409
    clock.advance(hours=11)
    assert visitor.get("/staff/people").all("h1") == ["People"]
    clock.advance(hours=1, seconds=1)
    assert not is_signed_in(visitor)


def test_a_staff_token_pauses_a_week_after_its_owners_last_sign_on(provider, clock):
    api = world.add_staff(OPS, "lead")
    clock.advance(days=6)
    ok(api.get("/cases"))
    clock.advance(days=1, seconds=1)
    refused(api.get("/cases"), 401, "sign_on_needed")
    with override_settings(UCAP_OIDC_ISSUER=None):
        ok(api.get("/cases"))
    visitor = Visitor().get(staff_link(OPS)).press("Sign in").visitor
    app = add_second_factor(visitor)
    assert "Paused" in visitor.get("/staff/people").follow(OPS).text
    waiting = sign_on(provider)
    refused(api.get("/cases"), 401, "sign_on_needed")
    waiting.press("Continue", code=app.code(1))
    ok(api.get("/cases"))


def test_a_mailbox_in_doubt_cannot_be_bound(provider, clock, owner, dns):
    add_staff(SYSTEM, "ada@example.org", "lead")
    unpublish(dns, owner.challenge)
    owner.post(f"/origins/{owner.claim_uuid}/verify")
    for verified in (True, ABSENT):
        assert sign_on(provider, email="ada@example.org", email_verified=verified).status == 403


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
