"""Pages on which a user manages their own account."""

from typing import Any

from django.contrib.auth import logout
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from apps.accounts import access, mailbox_trust, sessions
from apps.accounts.actions import deletion, email_changes, passwords, users
from apps.accounts.forms import account
from apps.accounts.views.account.base import AccountFormView
from apps.accounts.views.account.mailbox import redirect_to_mailbox_proof
from apps.core.pages.forms import Form


class OverviewView(AccountFormView):
    """Shows the account. A POST signs out every other browser."""

    template_name = "account/overview.html"

    def get_context_data(self) -> dict[str, Any]:
        user = self.caller.user
        recovery_refused = not (user.uses_single_sign_on or mailbox_trust.can_recover_by_email(user))
        return {"factor": access.find_second_factor(user), "recovery_refused": recovery_refused}

    def form_valid(self, form: Form) -> HttpResponse:
        users.sign_out_everywhere(self.caller.actor, self.caller.user)
        sessions.keep_signed_in(self.request)
        return self.redirect_to(reverse("account"), "You are signed out of every other browser.")


class SensitiveFormView(AccountFormView):
    """Asks for any second factor before showing the form, so that nobody has to type a password twice."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_any_second_factor()
        return super().get(request)


class ChangePasswordView(SensitiveFormView):
    template_name = "account/password_change.html"
    form_class = account.ChangePasswordForm

    def form_valid(self, form: account.ChangePasswordForm) -> HttpResponse:
        self.caller.require_any_second_factor()
        passwords.set_password(self.caller.actor, self.caller.user, form.cleaned_data["password"])
        sessions.keep_signed_in(self.request)
        return self.redirect_to(
            reverse("account"), "Your password is set. You are signed out of every other browser."
        )


class ChangeEmailView(SensitiveFormView):
    template_name = "account/email_change.html"
    form_class = account.ChangeEmailForm

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self.caller.require_any_second_factor()
        if self.caller.lacks_mailbox_proof():
            return redirect_to_mailbox_proof(request)
        return super().get(request)

    def form_valid(self, form: account.ChangeEmailForm) -> HttpResponse:
        email = form.cleaned_data["email"]
        email_changes.request_email_change(self.caller, email)
        return self.redirect_to(
            reverse("account"), f"Open the link that we have sent to {email}. It works for 2 hours."
        )


class ConfirmEmailView(AccountFormView):
    template_name = "account/email_confirm.html"

    def get_context_data(self) -> dict[str, Any]:
        return {"email": email_changes.read_email_token(self.caller.user, self.request.GET.get("token", ""))}

    def form_valid(self, form: Form) -> HttpResponse:
        email_changes.change_email(self.caller, self.request.GET.get("token", ""))
        sessions.keep_signed_in(self.request)
        sessions.record_mailbox_proof(self.request)
        return self.redirect_to(reverse("account"), "Your email address is changed.")


class DeleteAccountView(SensitiveFormView):
    template_name = "account/delete.html"
    form_class = account.PasswordForm

    def form_valid(self, form: account.PasswordForm) -> HttpResponse:
        deletion.delete_account(self.caller)
        logout(self.request)
        return self.redirect_to(reverse("account_login"), "Your account is deleted.")
