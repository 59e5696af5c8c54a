"""A person's own account."""

from typing import Any

from django.conf import settings
from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse, HttpResponseBase

from apps.accounts import access, forms, mailbox_trust, sessions
from apps.accounts.actions import addresses, deletion, passwords, people
from apps.accounts.views.base import AccountPage
from apps.accounts.views.mailbox import redirect_to_mailbox_proof
from apps.core.pages.forms import Form


class Overview(AccountPage):
    template = "account/overview.html"

    def context(self) -> dict[str, Any]:
        user = self.caller.user
        in_doubt = not (user.uses_single_sign_on or mailbox_trust.may_recover(user))
        return {"factor": access.second_factor_of(user), "in_doubt": in_doubt}

    def act(self, form: Form) -> HttpResponse:
        people.sign_out_everywhere(self.caller.actor, self.caller.user)
        sessions.keep(self.request)
        return self.done("/account", "You are signed out of every other browser.")


class GuardedPage(AccountPage):
    """Asks for any second factor first, so that nobody types a password twice."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_any_second_factor()
        return super().get(request)


class ChangePassword(GuardedPage):
    template = "account/password_change.html"
    form_class = forms.ChangePasswordForm

    def act(self, form: forms.ChangePasswordForm) -> HttpResponse:
        self.caller.require_any_second_factor()
        passwords.set_password(self.caller.actor, self.caller.user, form.cleaned_data["password"])
        sessions.keep(self.request)
        return self.done("/account", "Your password is set. You are signed out of every other browser.")


class ChangeAddress(GuardedPage):
    template = "account/email_change.html"
    form_class = forms.ChangeAddressForm

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_any_second_factor()
        if self.caller.lacks_mailbox_proof():
            return redirect_to_mailbox_proof(request)
        return super().get(request)

    def act(self, form: forms.ChangeAddressForm) -> HttpResponse:
        email = form.cleaned_data["email"]
        addresses.request_change(self.caller, email)
        return self.done("/account", f"Open the link that we have sent to {email}. It works for 2 hours.")


class ConfirmAddress(AccountPage):
    template = "account/email_confirm.html"

    def context(self) -> dict[str, Any]:
        return {"email": addresses.address_in(self.caller.user, self.request.GET.get("token", ""))}

    def act(self, form: Form) -> HttpResponse:
        addresses.change(self.caller, self.request.GET.get("token", ""))
        sessions.keep(self.request)
        sessions.note_mailbox_proved(self.request)
        return self.done("/account", "Your email address is changed.")


class Delete(GuardedPage):
    template = "account/delete.html"
    form_class = forms.PasswordForm

    def act(self, form: forms.PasswordForm) -> HttpResponse:
        deletion.delete_account(self.caller)
        logout(self.request)
        return self.done(str(settings.LOGIN_URL), "Your account is deleted.")
