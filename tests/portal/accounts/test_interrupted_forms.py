"""A form that a sign-in interrupts comes back, but only to its author, and not for long."""

import pytest
from django.contrib.sessions.models import Session
from django.test import override_settings

from apps.accounts import tasks
from apps.accounts.actions import users
from tests.portal import world
from tests.portal.accounts.steps import EMAIL, sign_in, sign_up
from tests.portal.visitors import Visitor, member_of

WORDS = "Our confidential name"


def kept():
    return [session.get_decoded() for session in Session.objects.all()]


@pytest.fixture
def interrupted(clock, owner, mailbox):
    ada = sign_up(mailbox)
    form = ada.get(f"{member_of(owner, email=EMAIL).home}settings/organisation")
    users.end_sessions(ada.user)
    assert form.press("Save the name", name=WORDS).all("h1") == ["Sign in"]
    return form


def comes_back(form, email=EMAIL):
    page = sign_in(email, visitor=form.visitor, to=form.path)
    assert page.path == form.path
    return WORDS in page.response.text


def test_it_is_kept_encrypted_and_comes_back_once(interrupted):
    assert "confidential" not in repr(kept())
    assert comes_back(interrupted)
    assert WORDS not in interrupted.visitor.get(interrupted.path).response.text


def test_the_next_person_at_that_browser_does_not_get_it(interrupted, owner, mailbox):
    member_of(owner, email=sign_up(mailbox, "eve@example.org").user.email)
    assert not comes_back(interrupted, "eve@example.org")


def test_it_goes_after_two_hours_with_the_session_that_it_began(interrupted, clock):
    clock.advance(hours=2, seconds=1)
    world.run_job(tasks.delete_expired_sign_ins)
    assert not any("draft" in each or "link_sent_to" in each for each in kept())
    assert not comes_back(interrupted)


def test_it_goes_from_a_longer_session_too(interrupted, clock):
    sign_in(visitor=interrupted.visitor)
    clock.advance(hours=2, seconds=1)
    assert WORDS not in interrupted.visitor.get(interrupted.path).response.text
    assert not any("draft" in each for each in kept())


def test_a_stranger_cannot_fill_the_database_with_them():
    with override_settings(UCAP_RATE_LIMIT_FACTOR=0.05):
        for _ in range(5):
            page = Visitor().post("/organisations/new", origin="a" * 60_000, form="NewSiteForm", once="x")
            assert page.all("h1") == ["Sign in"]
    assert len(kept()) == 3
