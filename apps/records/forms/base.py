"""What the site and staff record forms share. They use GET, so that a search can be bookmarked."""

import re
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import EndTimeField, LocalTimesForm, TimeField

_UUID = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")


class RequestIdField(forms.CharField):
    """Finds a request id in pasted text, which may include the header's name or quotes."""

    def clean(self, value: Any) -> UUID | None:
        text = super().clean(value)
        found = {UUID(match) for match in _UUID.findall(text.lower())}
        if len(found) > 1:
            raise forms.ValidationError("That holds several ids. Enter one.")
        if text and not found:
            raise forms.ValidationError("Enter the whole id: 36 characters, in five groups with hyphens.")
        return found.pop() if found else None


class PeriodForm(LocalTimesForm):
    """An optional period, whose end must be after its start."""

    since = TimeField(
        label="From", required=False, widget=forms.TextInput({"placeholder": "2027-01-31 09:30"})
    )
    until = EndTimeField(label="Until", exclusive=True, required=False, widget=forms.TextInput)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "Enter a later time than the first.")
