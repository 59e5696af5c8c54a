"""A password alone neither adds the first second factor nor moves the account to another mailbox."""

import pytest
from django.contrib.sessions.models import Session

from apps.accounts.models import SecondFactor, User
from tests.portal import world
from tests.portal.accounts.steps import (
    EMAIL,
    PASSWORD,
    App,
    add_second_factor,
    audited,
    code_in,
    is_signed_in,
    link_in,
    prove_mailbox,
    sign_in,
    sign_up,
)
from tests.portal.visitors import Visitor, staff_member

SET_UP = "/account/second-factor"
ASKED = ["Confirm your email address"]


@pytest.fixture
def by_password(clock, mailbox):
    sign_up(mailbox)
    return sign_in().visitor


def test_the_first_factor_takes_a_mailed_code_and_then_goes_on(by_password, mailbox):
    page = by_password.get(f"{SET_UP}?next=/organisations/new")
    assert page.all("h1") == by_password.post(SET_UP, code="123456").all("h1") == ASKED
    setup = prove_mailbox(page, mailbox)
    assert setup.press("Turn on", code=App(setup).code()).follow("continue").path == "/organisations/new"
    assert SecondFactor.objects.exists()


def test_a_password_alone_cannot_move_the_account_to_a_mailbox_that_would_get_the_code(by_password, mailbox):
    change = {"email": "eve@other.example", "current_password": PASSWORD}
    assert by_password.post("/account/email", **change).status == 403
    mailbox.deliver()
    assert not mailbox.to("eve@other.example")
    assert (
        "we have sent"
        in prove_mailbox(by_password.get("/account/email"), mailbox).press("Send", **change).text
    )


def test_a_mailed_link_is_proof_for_an_hour_in_its_own_browser(clock, mailbox):
    ada = sign_up(mailbox)
    assert sign_in(to=SET_UP).all("h1") == ASKED
    clock.advance(minutes=55)
    setup = ada.get(SET_UP).press("Continue", current_password=PASSWORD)
    assert setup.all("#key")
    clock.advance(minutes=6)
    assert setup.press("Turn on", code=App(setup).code()).all("h1") == ASKED
    assert not SecondFactor.objects.exists()


def test_a_code_works_only_in_its_browser_for_half_an_hour_and_five_tries(by_password, mailbox, clock):
    def send(visitor):
        page = visitor.get("/account/mailbox").press("Send")
        return page, code_in(mailbox.wait_for(EMAIL, "Your code"))

    form, code = send(by_password)
    assert code not in world.dump_database() + repr([each.get_decoded() for each in Session.objects.all()])
    assert send(sign_in().visitor)[0].press("Continue", code=code).errors
    for guess in range(5):
        assert "is wrong" in form.press("Continue", code=str(guess)).errors[0]
    assert "too many wrong codes" in form.press("Continue", code=code).errors[0]

    form, code = send(by_password)
    clock.advance(minutes=31)
    assert "expired" in form.press("Continue", code=code).errors[0]

    form, code = send(by_password)
    copied = Visitor()
    copied.http.cookies.update(by_password.http.cookies)
    assert form.press("Continue", code=f"Code: {code[:4]} {code[4:]} ").path == "/account"
    assert not is_signed_in(copied)


def test_a_code_past_the_limit_is_not_said_to_be_sent(by_password, mailbox):
    pages = [by_password.get("/account/mailbox").press("Send") for _ in range(11)]
    mailbox.deliver()
    assert (
        sum("We have sent a code" in page.text for page in pages) == len(mailbox.to(EMAIL, "Your code")) == 10
    )
    assert (pages[-1].status, "We have not sent a code" in pages[-1].errors[0]) == (429, True)


@pytest.mark.parametrize("change", ["factor", "address", "nothing"])
def test_staff_allow_one_change_for_a_day_to_someone_who_lost_the_mailbox(
    by_password, mailbox, clock, change
):
    person = f"people/{User.objects.get().uuid}"
    assert staff_member("triager").post(f"{person}/waive-mailbox", reason="Rang").status == 403
    staff_member().get(person).follow("without the mailbox").press("Allow", reason="Rang")
    assert audited("account.recovery_allowed")[0].detail == {"reason": "Rang", "without": "mailbox"}
    assert mailbox.wait_for(EMAIL, "without this mailbox")
    email = EMAIL
    if change == "factor":
        add_second_factor(by_password)
        by_password.get(f"{SET_UP}/remove").press("Remove second factor")
    elif change == "address":
        email = "ada@new.example"
        by_password.get("/account/email").press("Send", email=email, current_password=PASSWORD)
        by_password.get(link_in(mailbox.wait_for(email, "new email"))).press("Change my address")
        assert by_password.get(SET_UP).all("#key")
    else:
        clock.advance(hours=24, seconds=1)
    assert sign_in(email, to=SET_UP).all("h1") == ASKED
