"""The form that corrects how a whole log is read."""

from collections.abc import Sequence
from typing import Any

from django import forms

from apps.core.pages.forms import Form
from apps.logchecks import wording
from apps.logchecks.corrections import MAX_SHIFT_MINUTES, SHIFT_STEP_MINUTES
from apps.tenants.models import Claim


class RecheckForm(Form):
    """A correction to a whole log. It replaces any earlier one."""

    may_repeat = True

    site = forms.ChoiceField(required=False, error_messages={"invalid_choice": "Choose one of your sites."})
    ignores_addresses = forms.BooleanField(required=False)
    time_shift = forms.TypedChoiceField(
        label="The requests really came",
        choices=[
            (
                minutes,
                f"{wording.describe_shift(minutes)} than my log says" if minutes else "When my log says",
            )
            for minutes in range(-MAX_SHIFT_MINUTES, MAX_SHIFT_MINUTES + 1, SHIFT_STEP_MINUTES)
        ],
        coerce=int,
    )

    def __init__(self, *args: Any, claims: Sequence[Claim], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [(claim.site, claim.description) for claim in claims]
        self.fields["site"].choices = choices  # type: ignore[attr-defined]
