"""The forms by which staff deal with a waiting mail."""

from typing import Any
from uuid import UUID

from django import forms

from apps.cases.forms.fields import MessageField
from apps.core.api import fields
from apps.core.pages.forms import ApiField, Form


class OpenFromMailForm(Form):
    complainant = ApiField(
        fields.EmailField(),
        label="Their email address",
        required=False,
        help_text="Replies go here. For a forwarded mail, enter the first sender's.",
    )
    text = MessageField(
        "Write what the mail says.",
        label="What they told us",
        help_text="They can read this at the case's link, so remove anything that a colleague added.",
    )


class AddToCaseForm(Form):
    case = forms.CharField(
        max_length=300,
        help_text="Its reference, id or link.",
        error_messages={"required": "Enter the case's reference."},
    )


class DiscardForm(Form):
    """Discards the mail of the page."""


class MailChoiceField(forms.Field):
    widget = forms.MultipleHiddenInput

    def clean(self, value: list[str]) -> list[UUID]:
        return [forms.UUIDField().clean(each) for each in super().clean(value)]


class DiscardManyForm(Form):
    """Discards the ticked mail, or all that the page showed. Mail that came since is in neither."""

    mail = MailChoiceField(required=False)
    shown = MailChoiceField(required=False)

    def clean(self) -> dict[str, Any]:
        chosen = self.cleaned_data.get("shown" if "all" in self.data else "mail")
        if not chosen:
            raise forms.ValidationError("Tick the mail to discard.")
        return {"mail": chosen}
