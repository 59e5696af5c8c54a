"""Forms for signing in and for a user's own account.

Passwords and codes are checked during cleaning, outside the action's transaction, so failures stay counted.
"""

from typing import Any

from django import forms
from django.contrib.auth.password_validation import validate_password
from django.http import HttpRequest, HttpResponse

from apps.accounts import limits, sign_in
from apps.accounts.actions import second_factors
from apps.accounts.authentication import actor_for
from apps.accounts.forms.fields import code_field, email_field, password_field
from apps.accounts.models import User
from apps.core.pages.forms import Form
from apps.core.problems import RateLimited


class SignInForm(Form):
    email = email_field()
    password = password_field("Password")

    def __init__(self, *args: Any, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._request = request

    def clean(self) -> None:
        if self.errors:
            return
        try:
            user = sign_in.check_password(self._request, **self.cleaned_data)
        except RateLimited as problem:
            raise forms.ValidationError(problem.detail) from None
        if user is None:
            raise forms.ValidationError("The email address or password is wrong.")
        if user.uses_single_sign_on:
            raise forms.ValidationError("Staff cannot sign in with a password. Use single sign-on, below.")
        self._user = user

    def login(self, request: HttpRequest, redirect_url: str | None) -> HttpResponse:
        return sign_in.sign_in(request, self._user, redirect_url, method="password")


class EmailForm(Form):
    email = email_field()


class AccountForm(Form):
    """A form that drops its password or code field if the user has no password or second factor."""

    def __init__(self, *args: Any, user: User, request: HttpRequest, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.user, self._request = user, request
        if not user.uses_password:
            self.fields.pop("current_password", None)
        if "code" in self.fields and not user.has_second_factor:
            del self.fields["code"]

    def clean_current_password(self) -> None:
        limits.enforce(limits.PASSWORD_TRIES_PER_CLIENT, self.user.uuid)
        if not self.user.check_password(self.cleaned_data["current_password"]):
            raise forms.ValidationError("That is not your password")

    def clean_password(self) -> str:
        validate_password(password := str(self.cleaned_data["password"]), self.user)
        return password

    def clean_code(self) -> None:
        # A code works once, so it is not spent on a form that must be sent again.
        if self.errors:
            return
        actor = actor_for(self.user, self._request)
        if refusal := second_factors.consume_code(actor, self.user, self.cleaned_data["code"]):
            raise forms.ValidationError(refusal)


class ChoosePasswordForm(AccountForm):
    password = password_field("New password", new=True)
    code = code_field()


class ChangePasswordForm(AccountForm):
    current_password = password_field("Current password")
    password = password_field("New password", new=True)


class ChangeEmailForm(AccountForm):
    email = email_field("New email address", "email")
    current_password = password_field("Your password")


class PasswordForm(AccountForm):
    current_password = password_field("Your password")


class CodeForm(AccountForm):
    code = code_field()

    def clean(self) -> None:
        if "code" not in self.fields:
            raise forms.ValidationError("This account no longer has a second factor. Sign in again.")


class NewSecondFactorForm(Form):
    code = code_field("", "numeric")


class MailedCodeForm(Form):
    code = forms.CharField(
        label="Code from the email",
        max_length=60,
        widget=forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric", "class": "short"}),
        error_messages={"required": "Enter the 8-digit code"},
    )
