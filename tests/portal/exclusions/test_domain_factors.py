"""What serves as the second factor when a whole domain is excluded, or let back in."""

import re
from datetime import timedelta

import pytest
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from apps.accounts.models import SecondFactor, User
from apps.accounts.sessions import MAILBOX_PROVED_AT
from apps.exclusions.models import Policy
from tests.portal import world
from tests.portal.visitors import member_of
from tests.support.clients import enroll_domain

CODE_PAGE, AUTHENTICATOR_PAGE = "/account/mailbox/domain", "/account/second-factor"


@pytest.fixture
def domain(stranger, dns, mailbox):
    return enroll_domain(stranger, dns, mailbox, "https://example.com")


def sign_in(domain, email="me@example.com", *, confirmed=None):
    visitor = member_of(domain, email=email, second_factor=False)
    if confirmed is not None:
        confirm_mailbox(visitor, confirmed)
    return visitor


def confirm_mailbox(visitor, minutes_ago):
    session = SessionStore(visitor.session_key)
    session[MAILBOX_PROVED_AT] = world.ago(minutes=minutes_ago).timestamp()
    session.save()


def exclude(visitor):
    return visitor.get("exclusions/new?url=*.example.com").press("Add the exclusion")


def enter_code(page, mailbox):
    page = page.press("Send the code")
    mail = mailbox.wait_for(page.visitor.user.email, "Your code")
    return page.press("Continue", code=re.search(r"Code: (\d+)", mail.get_content())[1])


def test_a_mailbox_confirmed_within_the_hour_serves_both_ways(domain):
    page = exclude(sign_in(domain, confirmed=59))
    assert Policy.objects.get().is_live
    page.visitor.post(f"{page.path}/revoke")
    assert not Policy.objects.get().is_live


def test_later_a_mailed_code_serves_and_the_form_is_kept(domain, mailbox):
    page = exclude(sign_in(domain, confirmed=61))
    assert page.path.startswith(CODE_PAGE)
    assert not Policy.objects.exists()
    page = enter_code(page, mailbox).press("Add the exclusion")
    assert Policy.objects.get().scope_type == "domain"

    asked = sign_in(domain, "other@example.com").post(f"{page.path}/revoke")
    assert asked.path.startswith(CODE_PAGE)
    assert Policy.objects.get().is_live
    asked.visitor.post(enter_code(asked, mailbox).path)
    assert not Policy.objects.get().is_live


def test_an_account_with_an_authenticator_is_asked_for_that(domain):
    visitor = sign_in(domain, confirmed=61)
    SecondFactor.objects.create(user=visitor.user, key=b"k" * 20, last_step=0)
    assert exclude(visitor).path.startswith(AUTHENTICATOR_PAGE)


def test_a_waived_code_is_no_factor(domain):
    visitor = sign_in(domain)
    User.objects.update(mailbox_waived_until=timezone.now() + timedelta(days=1))
    assert exclude(visitor).path.startswith(CODE_PAGE)


def test_a_mailbox_under_a_lost_domain_is_no_factor(domain, owner):
    visitor = sign_in(domain, "me@example.org", confirmed=1)
    world.claim_of(owner).update(ended_at=timezone.now())
    assert exclude(visitor).path.startswith(AUTHENTICATOR_PAGE)
    assert not Policy.objects.exists()


def test_a_proof_that_has_gone_is_no_factor(domain):
    visitor = sign_in(domain, "me@elsewhere.example", confirmed=1)
    world.claim_of(domain).update(absent_since=world.ago(minutes=1))
    assert exclude(visitor).path.startswith(AUTHENTICATOR_PAGE)
    assert not Policy.objects.exists()


def test_a_limit_and_its_change_take_the_same_factors(domain, mailbox):
    form = sign_in(domain, confirmed=61).get("exclusions/new?action=limit&url=*.example.com")
    asked = form.press("Add the limit", requests_per_minute="6")
    assert asked.path.startswith(CODE_PAGE)
    page = enter_code(asked, mailbox).press("Add the limit")
    change = sign_in(domain, "other@example.com").get(f"{page.path}/replace")
    assert change.press("Make the change", requests_per_minute="2").path.startswith(CODE_PAGE)
    assert Policy.objects.get().requests_per_minute == 6
