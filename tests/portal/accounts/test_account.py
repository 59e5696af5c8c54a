import pytest

from apps.accounts.actions import get_or_create_user
from apps.accounts.models import SecondFactor, User
from apps.tenants.models import Membership, Tenant
from tests.portal import world
from tests.portal.accounts.steps import (
    EMAIL,
    NEW_PASSWORD,
    PASSWORD,
    add_second_factor,
    ask_for_link,
    audited,
    is_signed_in,
    link_in,
    sign_in,
    sign_up,
)
from tests.portal.visitors import Visitor, member_of
from tests.support.clients import ok, refused

NEW_EMAIL = "ada@new.example"


@pytest.fixture
def ada(clock, mailbox):
    return sign_up(mailbox)


def ask_to_move(visitor, mailbox):
    visitor.get("/account/email").press("Send", email=NEW_EMAIL.upper(), current_password=PASSWORD)
    return link_in(mailbox.wait_for(NEW_EMAIL, "your new email address"))


def test_changing_the_password_needs_the_old_one_and_ends_other_sessions_and_links(ada, mailbox):
    other, link = sign_in().visitor, ask_for_link(mailbox)
    form = ada.get("/account").follow("Change your password")
    assert form.press("Save", current_password="wrong", password=NEW_PASSWORD).errors
    assert form.press("Save", current_password=PASSWORD, password=NEW_PASSWORD).path == "/account"
    assert not is_signed_in(other)
    assert "no longer works" in Visitor().get(link).text
    assert sign_in(password=NEW_PASSWORD).path == "/account"


def test_an_open_browser_cannot_guess_the_password_for_long(ada):
    guesses = [ada.post("/account/delete", current_password="guess").status for _ in range(11)]
    assert guesses == [400] * 10 + [429]


def test_changing_the_address_needs_the_password_the_account_and_the_new_mailbox(ada, mailbox):
    assert ada.get("/account/email").press("Send", email=NEW_EMAIL, current_password="wrong").errors
    Visitor().post("/account/signup/", email=NEW_EMAIL)  # a stranger cannot reserve it
    eve = sign_up(mailbox, "eve@other.example")
    old_link, link = ask_for_link(mailbox), ask_to_move(ada, mailbox)
    assert Visitor().get(link).path.startswith("/account/login/")
    assert eve.post(link).status == 409

    assert NEW_EMAIL in ada.get(link).press("Change my address").text
    assert NEW_EMAIL in mailbox.wait_for(EMAIL, "address was changed").get_content()
    assert "does not work" in ada.get(link).text
    assert "no longer works" in Visitor().get(old_link).text
    assert sign_in().errors
    assert sign_in(NEW_EMAIL).path == "/account"


def test_a_fifth_link_to_a_new_address_is_said_not_to_be_sent(ada, mailbox):
    pages = [ada.post("/account/email", email=NEW_EMAIL, current_password=PASSWORD) for _ in range(5)]
    mailbox.deliver()
    assert sum("that we have sent" in page.text for page in pages) == len(mailbox.to(NEW_EMAIL)) == 4
    assert "We have not sent another link" in pages[-1].errors[0]


def test_only_a_members_organisations_follow_the_new_address(ada, owner, outsider, mailbox):
    Tenant.objects.update(contact_email=EMAIL)
    member_of(owner, email=EMAIL)
    ada.get(ask_to_move(ada, mailbox)).press("Change my address")
    contacts = dict(Tenant.objects.values_list("first_domain", "contact_email"))
    assert contacts == {"example.org": NEW_EMAIL, "other.example": EMAIL}


def test_only_the_reader_of_a_mailbox_learns_that_it_has_an_account(ada, mailbox):
    get_or_create_user(NEW_EMAIL)
    assert "Another account" in ada.get(ask_to_move(ada, mailbox)).press("Change my address").errors[0]
    assert User.objects.get(pk=ada.user.pk).email == EMAIL


@pytest.mark.parametrize("page", ["password", "email", "delete"])
def test_a_second_factor_guards_the_account(ada, clock, page):
    add_second_factor(ada)
    clock.advance(minutes=11)
    fields = {"current_password": PASSWORD, "password": NEW_PASSWORD, "email": NEW_EMAIL}
    assert ada.post(f"/account/{page}", **fields).all("h1") == ["Enter your code"]


def test_the_last_owner_cannot_delete_their_account(ada, owner):
    member_of(owner, email=EMAIL)
    [error] = ada.get("/account/delete").press("Delete my", current_password=PASSWORD).errors
    assert "only owner of example.org" in error
    assert is_signed_in(ada)


def test_deleting_an_account_erases_the_person_and_keeps_their_work(ada, owner, fleet, mailbox):
    member_of(owner)
    member_of(owner, email=EMAIL)
    api = world.add_staff(EMAIL, "lead")
    report = owner.report(fleet.crawl(owner.origin, world.ago())).rpartition("/")[2]
    ok(api.post(f"/cases/{report}/notes", {"text": "Looked into it."}), 201)
    add_second_factor(ada)

    assert "is deleted" in ada.get("/account/delete").press("Delete my", current_password=PASSWORD).text
    assert mailbox.wait_for(EMAIL, "account is deleted")
    assert EMAIL not in world.dump_database()
    assert (SecondFactor.objects.count(), Membership.objects.count()) == (0, 1)
    assert "Looked into it." in world.add_staff("lead@bots.example.net", "lead").get(f"/cases/{report}").text
    assert audited("account.signed_in")[0].subject == audited("account.deleted")[0].subject
    refused(api.get("/cases"), 401, "unauthenticated")
    assert sign_in().errors
    assert sign_up(mailbox).user != ada.user
