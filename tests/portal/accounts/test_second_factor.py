import base64

import pytest
from django.conf import settings
from django.contrib.sessions.models import Session
from django.test import override_settings

from apps.accounts.models import SecondFactor
from tests.portal import world
from tests.portal.accounts.steps import (
    EMAIL,
    NEW_PASSWORD,
    PASSWORD,
    App,
    add_second_factor,
    ask_for_link,
    audited,
    is_signed_in,
    prove_mailbox,
    sign_in,
    sign_up,
)
from tests.portal.visitors import Visitor, member_of


@pytest.fixture
def ada(clock, mailbox):
    visitor = sign_up(mailbox)
    visitor.app = add_second_factor(visitor)
    clock.advance(minutes=11)
    return visitor


def test_setting_up_needs_a_right_code_ends_other_sessions_and_goes_on(clock, mailbox):
    visitor, other = sign_up(mailbox), sign_in().visitor
    page = visitor.get("/account/second-factor?next=/account/email")
    assert page.tree.cssselect("svg.qr path")
    assert App(prove_mailbox(other.get("/account/second-factor"), mailbox)).key != App(page).key
    assert page.press("Turn on", code=App(page).code(5)).errors
    assert not SecondFactor.objects.exists()
    code = App(page).code()
    assert page.press("Turn on", code=f" {code[:3]} {code[3:]}").follow("continue").path == "/account/email"
    assert not is_signed_in(other)
    assert mailbox.wait_for(EMAIL, "A second factor was added")
    assert audited("second_factor.added")
    assert sign_in().press("Continue", code=code).errors


def test_a_stale_sign_in_gives_the_password_before_setting_up(clock, mailbox):
    visitor = sign_up(mailbox)
    opened = visitor.get("/account/second-factor")
    clock.advance(minutes=11)
    page = opened.press("Turn on", code=App(opened).code())
    assert not SecondFactor.objects.exists()
    assert page.press("Continue", current_password="wrong").errors
    assert page.press("Continue", current_password=PASSWORD).all("#key")


def test_nobody_is_signed_in_until_they_give_the_code(ada):
    page = sign_in(to="/account/email")
    assert page.all("h1") == ["Enter your code"]
    for path in ("/account", "/account/password", "/account/second-factor", "/account/second-factor/replace"):
        assert page.visitor.get(path).path.startswith("/account/login/?")
    assert page.press("Continue", code=ada.app.code(3)).errors
    assert page.press("Continue", code=ada.app.code()).path == "/account/email"


def test_a_copied_cookie_gains_nothing_from_a_later_code(ada):
    thief = Visitor()
    thief.http.cookies.update(ada.http.cookies)
    assert is_signed_in(thief)
    assert ada.get("/account/email").press("Continue", code=ada.app.code()).path == "/account/email"
    assert not is_signed_in(thief)


def test_a_waiting_sign_in_dies_with_the_password(ada):
    waiting = sign_in()
    form = ada.get("/account/password").press("Continue", code=ada.app.code())
    form.press("Save", current_password=PASSWORD, password=NEW_PASSWORD)
    assert waiting.press("Continue", code=ada.app.code(1)).path == "/account/login/"


@pytest.mark.parametrize("kind", ["app", "recovery"])
def test_a_code_works_once_even_when_sent_in_parallel(ada, kind):
    code = ada.app.code() if kind == "app" else ada.app.recovery_codes[0].upper().replace("-", " ")
    pages = [sign_in() for _ in range(4)]
    paths = world.run_concurrently(4, lambda index: pages[index].press("Continue", code=code).path)
    assert paths.count("/account") == 1


def test_parallel_guesses_are_throttled_but_a_recovery_code_still_works(ada, mailbox, clock):
    pages = [sign_in() for _ in range(8)]
    world.run_concurrently(8, lambda index: pages[index].press("Continue", code=ada.app.code(10 + index)))
    assert len(audited("second_factor.failed")) == 5
    assert mailbox.wait_for(EMAIL, "wrong codes")
    assert "Wait 16 seconds" in pages[0].press("Continue", code=ada.app.code()).text
    clock.advance(seconds=16)
    pages[0].press("Continue", code="000000")
    assert "Wait 32 seconds" in pages[0].press("Continue", code=ada.app.code()).text
    assert "9 left" in pages[0].press("Continue", code=ada.app.recovery_codes[3]).text
    assert mailbox.wait_for(EMAIL, "recovery codes was used")
    assert pages[1].press("Continue", code=ada.app.code()).path == "/account"


def test_a_mailbox_alone_neither_signs_in_nor_changes_the_password(ada, mailbox):
    form = Visitor().get(ask_for_link(mailbox))
    assert form.visitor.post(form.path, password=NEW_PASSWORD).errors
    assert form.press("Save", password=NEW_PASSWORD, code="000000").errors
    assert not is_signed_in(form.visitor)
    assert is_signed_in(ada)
    assert form.press("Save", password="short", code=ada.app.code()).errors
    assert is_signed_in(form.press("Save", password=NEW_PASSWORD, code=ada.app.code()).visitor)


@pytest.mark.parametrize("change", ["replace", "remove", "recovery-codes"])
def test_changing_the_factor_needs_the_factor(ada, change):
    before = list(SecondFactor.objects.values())
    assert ada.get(f"/account/second-factor/{change}").all("h1") == ["Enter your code"]
    assert ada.post(f"/account/second-factor/{change}").all("h1") == ["Enter your code"]
    assert list(SecondFactor.objects.values()) == before


def test_replacing_the_app_and_the_codes_and_removing_both(ada, mailbox):
    page = ada.get("/account").follow("Get new recovery codes").press("Continue", code=ada.app.code())
    codes = page.press("Get new codes").all("#recovery-codes code")[0].split()
    assert sign_in().press("Continue", code=ada.app.recovery_codes[0]).errors
    assert sign_in().press("Continue", code=codes[0]).path == "/account"

    new = add_second_factor(ada, "/account/second-factor/replace")
    for old in (ada.app.code(1), codes[1]):
        assert sign_in().press("Continue", code=old).errors
    other = sign_in().press("Continue", code=new.code(1)).visitor
    assert is_signed_in(other)

    assert "is removed" in ada.get("/account").follow("Remove your").press("Remove second factor").text
    assert not is_signed_in(other)
    assert sign_in().path == "/account"
    for news in ("codes were replaced", "factor was replaced", "factor was removed"):
        assert mailbox.wait_for(EMAIL, news)
    assert audited("recovery_codes.replaced")
    assert audited("second_factor.removed")


def test_no_secret_is_stored_in_clear_and_all_survive_a_new_key(ada):
    ada.post("/account/password", current_password=PASSWORD, password=NEW_PASSWORD)
    Visitor().post("/account/password", current_password=PASSWORD)
    stored = world.dump_database() + repr([session.get_decoded() for session in Session.objects.all()])
    key, code = ada.app.key, ada.app.recovery_codes[0]
    for secret in (key.hex(), repr(key)[2:-1], base64.b32encode(key).decode(), code.replace("-", ""), code):
        assert secret not in stored
    assert "tangerine" not in stored

    old_key, new_key = settings.SECRET_KEY, "n" * 40
    with override_settings(SECRET_KEY=new_key, SECRET_KEY_FALLBACKS=[old_key]):
        assert is_signed_in(ada)
        world.run_command("reseal")
    try:
        with override_settings(SECRET_KEY=new_key):
            for typed in (ada.app.code(), code):
                assert sign_in().press("Continue", code=typed).path == "/account"
    finally:
        with override_settings(SECRET_KEY_FALLBACKS=[new_key]):
            world.run_command("reseal")


def test_the_setup_page_says_which_step_needs_it(owner):
    page = member_of(owner, second_factor=False).get("settings/tokens/new")
    assert "An API token gives access" in page.press("Make the token", name="Mine").text
