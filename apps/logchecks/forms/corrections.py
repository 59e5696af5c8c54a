"""The form that corrects how a whole log is read."""

from typing import Any

from django import forms

from apps.core.pages.forms import Form
from apps.logchecks import wording
from apps.logchecks.corrections import MAX_SHIFT_MINUTES, SHIFT_STEP_MINUTES
from ucap.logs.times import read_zone

UNKNOWN_ZONE = "Enter a time zone like UTC, Europe/Paris or +02:00."


class RecheckForm(Form):
    """Corrections to a whole log. Those that are not posted stay as they are."""

    may_repeat = True

    has_only_own_sites = forms.BooleanField(required=False)
    ignores_addresses = forms.BooleanField(required=False)
    zone = forms.CharField(
        required=False, max_length=60, label="Another time zone", help_text="Like Europe/Paris or +02:00."
    )
    time_shift = forms.TypedChoiceField(
        label="The requests really came",
        required=False,
        choices=[
            (
                minutes,
                f"{wording.describe_shift(minutes)} than my log says" if minutes else "When my log says",
            )
            for minutes in range(-MAX_SHIFT_MINUTES, MAX_SHIFT_MINUTES + 1, SHIFT_STEP_MINUTES)
        ],
        coerce=int,
        empty_value=0,  # type: ignore[arg-type]
    )

    def clean_zone(self) -> str:
        text: str = self.cleaned_data["zone"]
        if text and not read_zone(text):
            raise forms.ValidationError(UNKNOWN_ZONE)
        return text

    def get_changes(self) -> dict[str, Any]:
        """Return the posted corrections, by the names of `LogCheck`'s fields."""
        return {name: self.cleaned_data[name] for name in self.base_fields if name in self.data}
