"""An organisation's forms for requesting a redaction and for deleting itself."""

from typing import Any

from django import forms
from django.utils.html import format_html

from apps.core.pages.forms import Form, LongTextField
from apps.privacy.forms.base import SubjectForm
from apps.tenants.models.claims import MAX_REASON_LENGTH


class RedactionRequestForm(SubjectForm):
    reason = LongTextField(
        label="Why should it be removed?",
        help_text="Say what kind of personal data it is. You need not repeat it.",
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Say why it should be removed."},
    )


class DeletionForm(Form):
    name = forms.CharField(
        label="Organisation's name",
        error_messages={"required": "Type the name, to show that you mean it."},
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def __init__(self, *args: Any, name: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        # Django does not escape help text.
        self.fields["name"].help_text = format_html("Type <strong>{}</strong> to confirm.", name)

    def clean_name(self) -> None:
        if self.cleaned_data["name"].casefold().split() != self._name.casefold().split():
            raise forms.ValidationError("That is not this organisation's name.")
