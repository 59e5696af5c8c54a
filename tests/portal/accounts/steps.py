"""Getting in by the real pages."""

import base64
import hmac
import re

from django.utils import timezone

from apps.accounts.models import User
from apps.core.models import AuditEntry
from tests.portal import world
from tests.portal.visitors import Visitor

EMAIL = "ada@example.org"
PASSWORD = "tangerine lamp orbit"
NEW_PASSWORD = "walnut ferry compass"


class App:
    """An authenticator app, written from RFC 6238 and not with the portal's library."""

    def __init__(self, setup_page):
        [key] = setup_page.all("#key code")
        self.key = base64.b32decode(key.replace(" ", ""))

    def code(self, steps_ahead=0):
        step = int(timezone.now().timestamp()) // 30 + steps_ahead
        digest = hmac.digest(self.key, step.to_bytes(8), "sha1")
        number = int.from_bytes(digest[digest[-1] & 15 :][:4]) & 0x7FFFFFFF
        return f"{number % 10**6:06}"


def link_in(mail):
    return re.search(r"https://\S+/account/\S+", mail.get_content())[0]


def code_in(mail):
    return re.search(r"Code: (\d+)", mail.get_content())[1]


def prove_mailbox(page, mailbox, email=EMAIL):
    form = page.press("Send the code")
    return form.press("Continue", code=code_in(mailbox.wait_for(email, "Your code to confirm")))


def ask_for_link(mailbox, email=EMAIL, subject="password", **browser):
    mailbox.deliver()
    mailbox.messages.clear()
    Visitor(**browser).get("/account/password/reset/").press("Send the link", email=email)
    return link_in(mailbox.wait_for(email, subject))


def sign_up(mailbox, email=EMAIL):
    visitor = Visitor()
    visitor.get(ask_for_link(mailbox, email, subject="")).press("Save and sign in", password=PASSWORD)
    visitor.user = User.objects.get(email=email)
    assert is_signed_in(visitor)
    return visitor


def sign_in(email=EMAIL, password=PASSWORD, visitor=None, to="/account"):
    page = (visitor or Visitor()).get(f"/account/login/?next={to}")
    return page.press("Sign in", email=email, password=password)


def is_signed_in(visitor):
    return visitor.get("/account").path == "/account"


def add_second_factor(visitor, path="/account/second-factor"):
    page = visitor.get(path)
    app = App(page)
    app.recovery_codes = page.press("Turn on", code=app.code()).all("#recovery-codes code")[0].split()
    return app


def staff_link(email, *options):
    return world.run_command("staff", "add", email, *options).splitlines()[-1]


def audited(event):
    return list(AuditEntry.objects.filter(event=event).order_by("pk"))
