import re
from urllib.parse import quote

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.test import override_settings

from apps.accounts import limits, tasks
from apps.accounts.actions import get_or_create_user
from apps.accounts.models import User
from apps.core.rate_limits import Limit
from tests.portal import world
from tests.portal.accounts.steps import (
    EMAIL,
    NEW_PASSWORD,
    PASSWORD,
    ask_for_link,
    audited,
    is_signed_in,
    link_in,
    sign_in,
    sign_up,
)
from tests.portal.visitors import MARKUP, Visitor

pytestmark = pytest.mark.usefixtures("clock")


def test_signing_up_confirms_the_mailbox_and_arrives_where_the_visitor_was_going(mailbox):
    page = Visitor().get("/account/email?from=a%26b").follow("Create an account")
    assert EMAIL in page.press("Create account", email=" Ada@Example.ORG ").text
    assert not is_signed_in(page.visitor)
    link = link_in(mailbox.wait_for(EMAIL, "Confirm your email address"))

    Visitor().get(link)  # a scanner
    form = Visitor().get(link)  # another device
    assert "too short" in form.press("Save", password="short").errors[0]
    assert "too common" in form.press("Save", password="password1234").errors[0]
    arrived = form.press("Save and sign in", password=PASSWORD)
    assert (arrived.status, arrived.path) == (200, "/account/email?from=a%26b")
    assert "no longer works" in Visitor().get(link).text
    assert len(audited("account.created")) == len(audited("account.signed_in")) == 1
    assert PASSWORD not in world.dump_database()


def test_a_stranger_cannot_plant_a_password_on_an_address(mailbox):
    Visitor().post("/account/signup/", email=EMAIL, password=PASSWORD, password1=PASSWORD, password2=PASSWORD)
    assert mailbox.wait_for(EMAIL, "Confirm")
    assert not get_or_create_user(EMAIL).has_usable_password()
    assert sign_in().errors


def test_someone_confirmed_through_the_api_is_shown_the_way_in(mailbox):
    get_or_create_user(EMAIL)
    sign_in().follow("get a link by email").press("Send the link", email=EMAIL)
    link = link_in(mailbox.wait_for(EMAIL, "Choose your password"))
    assert Visitor().get(link).press("Save", password=PASSWORD).path == "/account"


def test_signing_in_and_out(mailbox):
    sign_up(mailbox)
    page = sign_in(" ADA@example.org")
    assert page.path == "/account"
    stolen = Visitor()
    stolen.http.cookies.update(page.visitor.http.cookies)
    assert page.visitor.get("/account/logout/").status == 200
    assert is_signed_in(stolen)
    assert page.press("Sign out").path == "/account/login/"
    assert not is_signed_in(stolen)


@pytest.mark.parametrize("path", ["/account/login/", "/account/signup/", "/account/password/reset/"])
def test_no_page_tells_whether_an_account_exists(mailbox, path):
    sign_up(mailbox)
    get_or_create_user("api@example.org")
    answers = set()
    for email in (EMAIL, "api@example.org", "nobody@example.org"):
        seen = Visitor().post(path, email=email, password="not the password")
        answers.add((seen.status, seen.path, seen.text.replace(email, "")))
    assert len(answers) == 1


@pytest.mark.parametrize(
    "email", ["ada@\u0435xample.org", "\u0430da@example.org", MARKUP, "ada\0@example.org"]
)
def test_a_look_alike_address_does_not_match(mailbox, email):
    sign_up(mailbox)
    page = sign_in(email)
    assert (page.status, len(page.errors)) == (400, 1)


def test_links_ignore_the_host_header(mailbox):
    visitor = Visitor()
    visitor.http.headers.update({"Host": "bots.example.net", "Origin": "https://bots.example.net"})
    token = "x" * 32
    headers = {"Cookie": f"{settings.CSRF_COOKIE_NAME}={token}", "X-CSRFToken": token}
    visitor.http.post("/account/signup/", data={"email": EMAIL}, headers=headers)
    assert link_in(mailbox.wait_for(EMAIL, "Confirm")).startswith(f"{settings.UCAP_BASE_URL}/")


@pytest.mark.parametrize(
    "to", ["https://bots.example.net/", "//evil.example", "/\\evil.example", "account_logout"]
)
def test_next_stays_on_the_portal(mailbox, to):
    sign_up(mailbox)
    first = sign_in(to=quote(to)).response.history[0]
    assert first.headers["Location"] == "/portal"


def test_a_reset_ends_every_session_and_the_old_password(mailbox):
    before = sign_up(mailbox)
    link = ask_for_link(mailbox)
    assert is_signed_in(before)
    assert is_signed_in(Visitor().get(link).press("Save", password=NEW_PASSWORD).visitor)
    assert not is_signed_in(before)
    assert sign_in().errors
    assert mailbox.wait_for(EMAIL, "Your password was set")


def test_a_link_expires(mailbox):
    link = ask_for_link(mailbox, subject="Confirm")
    form = Visitor().get(link)
    with override_settings(PASSWORD_RESET_TIMEOUT=-1):
        assert "no longer works" in form.press("Save", password=PASSWORD).text
    assert not User.objects.get().has_usable_password()


@pytest.mark.parametrize("rest", ["zz/set-password/", "1/abc-def/", f"{'z' * 40}/a-b/", "-/-/"])
def test_a_mangled_link_says_so(rest):
    assert "no longer works" in Visitor().get(f"/account/password/choose/{rest}").text


def test_parallel_guesses_are_all_counted_and_the_owner_still_gets_in(mailbox):
    sign_up(mailbox)
    pages = world.run_concurrently(
        14, lambda _: sign_in(password="guess", visitor=Visitor(address="203.0.113.9"))
    )
    assert sum("too many tries" in page.text for page in pages) == 4
    assert len(audited("account.sign_in_failed")) == 10
    assert "too many tries" in sign_in(visitor=Visitor(address="203.0.113.9")).text
    assert sign_in().path == "/account"


def test_guesses_from_many_places_leave_a_known_browser_and_the_mailbox_working(mailbox, monkeypatch):
    monkeypatch.setattr(limits, "PASSWORD_TRIES_PER_ACCOUNT", Limit("account", 2, 3600))
    known, attackers_own = sign_up(mailbox), sign_up(mailbox, "eve@other.example")
    for visitor in (known, attackers_own):
        visitor.get("/account").press("Sign out")
    for host in (1, 2):
        sign_in(password="guess", visitor=Visitor(address=f"203.0.113.{host}"))
    assert "too many tries" in sign_in(visitor=attackers_own).text
    assert sign_in(visitor=known).path == "/account"
    assert is_signed_in(Visitor().get(ask_for_link(mailbox)).press("Save", password=NEW_PASSWORD).visitor)


def test_a_mailbox_gets_few_links_and_they_all_work(mailbox):
    for host in range(6):
        for email in (EMAIL, f"ada+{host}@example.org"):
            Visitor(address=f"203.0.113.{host}").post("/account/signup/", email=email)
    mailbox.deliver()
    assert (len(mailbox.to(EMAIL)), len(mailbox.messages)) == (4, 8)
    assert Visitor().get(link_in(mailbox.to(EMAIL)[0])).all("h1") == ["Choose a password"]


@pytest.mark.parametrize("path", ["/account/signup/", "/account/password/reset/"])
def test_a_fifth_link_is_said_not_to_be_sent_whether_or_not_the_account_exists(mailbox, path):
    get_or_create_user(EMAIL)
    refusals = set()
    for email in (EMAIL, "nobody@example.org"):
        *sent, fifth = (Visitor().post(path, email=email) for _ in range(5))
        mailbox.deliver()
        assert sum("We have written to" in page.text for page in sent) == len(mailbox.to(email)) == 4
        assert "We have not sent another link" in fifth.errors[0]
        assert "Retry-After" in fifth.response.headers
        refusals.add((fifth.status, re.sub(r"\d+ minutes", "", fifth.text)))
    assert [status for status, _ in refusals] == [429]


def test_past_the_limit_for_tagged_addresses_the_page_is_true_and_the_same_for_an_account(mailbox):
    known, unknown = get_or_create_user("ada+known@example.org").email, "ada+unknown@example.org"
    for tag in range(4):
        Visitor().post("/account/signup/", email=f"ada+{tag}@example.org")
    [text] = {
        Visitor().post("/account/signup/", email=each).text.replace(each, "") for each in (known, unknown)
    }
    assert "If not, we have sent nothing" in text
    mailbox.deliver()
    assert (len(mailbox.to(known)), len(mailbox.to(unknown))) == (1, 0)


def test_someone_who_asked_for_no_link_is_not_told_of_one():
    assert Visitor().get("/account/check-email/").all("h1") == ["Reset your password"]


def test_one_address_causes_little_mail():
    with override_settings(UCAP_RATE_LIMIT_FACTOR=0.1):
        pages = [Visitor().post("/account/signup/", email=f"{name}@example.org") for name in "abcd"]
    assert [page.status for page in pages] == [200, 200, 200, 429]


def test_a_session_ends_after_14_days_however_busy_and_is_then_swept(mailbox, clock):
    visitor = sign_up(mailbox)
    Visitor().post("/account/signup/", email="typo@example.org")
    clock.advance(days=13)
    assert "signed out of every other" in visitor.get("/account").press("everywhere else").text
    clock.advance(days=1, seconds=1)
    assert not is_signed_in(visitor)
    world.run_job(tasks.delete_expired_sign_ins)
    assert not Session.objects.exists()
    assert [user.email for user in User.objects.all()] == [EMAIL]


def test_session_cookies_are_out_of_reach_of_scripts_and_other_hosts(mailbox):
    sign_up(mailbox)
    cookies = sign_in().response.history[0].headers.get_list("Set-Cookie")
    assert len(cookies) == 3
    assert all(re.search("__Host-.*HttpOnly.*SameSite=Lax.*Secure", cookie) for cookie in cookies)
