"""Pages that take a code mailed to an account's address."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse

from apps.accounts import sessions
from apps.accounts.actions import mailbox_codes
from apps.accounts.forms import account
from apps.accounts.models import User
from apps.accounts.views.account.base import AccountFormView
from apps.core.pages.forms import Form
from apps.core.pages.views import PageView

SENT_CODE = "sent_code"


def redirect_to_mailbox_proof(request: HttpRequest) -> HttpResponse:
    query = urlencode({"next": request.get_full_path()})
    return HttpResponseRedirect(f"{reverse('account_mailbox')}?{query}", status=303)


class MailedCodeView(PageView):
    """The base of pages with one form that mails a code and another that checks it."""

    saves_drafts = False
    purpose: str

    @property
    def recipient(self) -> User:
        raise NotImplementedError

    def code_valid(self) -> HttpResponse:
        """Return the response to a correct code."""
        raise NotImplementedError

    def get_context_data(self) -> dict[str, Any]:
        return {
            "email": self.recipient.email,
            "sent": SENT_CODE in self.request.session,
            "send_form": Form(),
            "form": account.MailedCodeForm(),
        }

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page()

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        if "code" in request.POST:
            return self.submit_form(account.MailedCodeForm(request.POST), self._verify_code)
        return self.submit_form(Form(request.POST), self._send_code, "send_form")

    def _send_code(self, form: Form) -> HttpResponse:
        self.request.session[SENT_CODE] = mailbox_codes.send_mailbox_code(self.recipient, self.purpose)
        return self.redirect_to(
            self.request.get_full_path(), f"We have sent a code to {self.recipient.email}."
        )

    def _verify_code(self, form: account.MailedCodeForm) -> HttpResponse:
        session = self.request.session
        mailbox_codes.verify_mailbox_code(self.recipient, session.get(SENT_CODE), form.cleaned_data["code"])
        del session[SENT_CODE]
        return self.code_valid()


class ProveMailboxView(MailedCodeView, AccountFormView):
    """Confirms that a signed-in user can read their mailbox."""

    template_name = "account/mailbox.html"
    purpose = "set up a second factor, or to change your address"

    @property
    def recipient(self) -> User:
        return self.caller.user

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        return self.render_page() if self.caller.lacks_mailbox_proof() else self.redirect_to(self.next_path)

    def code_valid(self) -> HttpResponse:
        # A copy of the old cookie must not gain what the code has just unlocked.
        self.request.session.cycle_key()
        sessions.record_mailbox_proof(self.request)
        return self.redirect_to(self.next_path)


class ConfirmDomainChangeView(ProveMailboxView):
    """Takes a mailed code in place of a second factor, before a change to a domain-wide exclusion."""

    template_name = "account/confirm_domain_change.html"
    purpose = "confirm that it is you who is stopping or allowing the crawling of a whole domain"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if sessions.is_recent(request, sessions.MAILBOX_PROVED_AT, sessions.MAILBOX_WINDOW):
            return self.redirect_to(self.next_path)
        return self.render_page()
