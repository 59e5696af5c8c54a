"""Form fields for an email address, a password and a second-factor code."""

from django import forms

from apps.core.api import fields
from apps.core.pages.forms import ApiField

MAX_PASSWORD_LENGTH = 1000


def email_field(label: str = "Email address", autocomplete: str = "username") -> ApiField:
    # Not type="email": browsers would refuse some international names.
    attributes = {"inputmode": "email", "autocapitalize": "none", "spellcheck": "false"}
    return ApiField(
        fields.EmailField(),
        label=label,
        widget=forms.TextInput({**attributes, "autocomplete": autocomplete}),
        error_messages={"required": "Enter an email address"},
    )


def password_field(label: str, *, new: bool = False) -> forms.CharField:
    return forms.CharField(
        label=label,
        strip=False,
        max_length=MAX_PASSWORD_LENGTH,
        widget=forms.PasswordInput({"autocomplete": "new-password" if new else "current-password"}),
        help_text="At least 12 characters. Three unrelated words make a good one." if new else "",
        error_messages={"required": "Enter a new password" if new else "Enter your password"},
    )


def code_field(hint: str = "Or enter one of your recovery codes.", mode: str = "text") -> forms.CharField:
    attributes = {"autocomplete": "one-time-code", "autocapitalize": "none", "spellcheck": "false"}
    return forms.CharField(
        label="Code from your authenticator app",
        max_length=60,
        help_text=hint,
        widget=forms.TextInput({**attributes, "inputmode": mode, "class": "short"}),
        error_messages={"required": "Enter the 6-digit code"},
    )
