"""Forms for canned replies and service levels."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django import forms

from apps.cases import placeholders
from apps.cases.forms.fields import MessageField
from apps.cases.models import ReportType, ServiceLevel
from apps.cases.service_levels import MAX_TARGET_HOURS, Target, get_default_target
from apps.cases.states import Status
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import Form

_HOURS = f"Enter a whole number of hours, from 1 to {MAX_TARGET_HOURS}."


class CannedReplyForm(EditForm):
    title = forms.CharField(
        max_length=80, help_text="Only staff see it.", error_messages={"required": "Enter a title."}
    )
    text = MessageField(
        "Write the reply.",
        help_text=f"Staff can change it before they send it. Use {placeholders.describe()}.",
    )
    status = forms.ChoiceField(
        choices=[("", "No change"), *(choice for choice in Status.choices if choice[0] != Status.RECEIVED)],
        required=False,
        help_text="Choosing the reply also chooses this, if the case can move to it.",
    )


class DeleteCannedReplyForm(Form):
    pass


class ServiceLevelsForm(EditForm):
    """Two targets for each report type, in fields named `TYPE-TARGET`."""

    def __init__(self, *args: Any, chosen: Mapping[str, ServiceLevel], **options: Any) -> None:
        super().__init__(*args, **options)
        for type in ReportType:
            for name, default in get_default_target()._asdict().items():
                label = f"{type.label}, {name.removesuffix('_hours').replace('_', ' ')}"
                self.fields[f"{type}-{name}"] = forms.IntegerField(
                    label=label,
                    required=False,
                    min_value=1,
                    max_value=MAX_TARGET_HOURS,
                    initial=getattr(chosen.get(type), name, None),
                    error_messages=dict.fromkeys(("invalid", "min_value", "max_value"), _HOURS),
                    widget=forms.TextInput(
                        {
                            "inputmode": "numeric",
                            "placeholder": default,
                            "aria-label": label,
                            "class": "short",
                        }
                    ),
                )

    def rows(self) -> list[tuple[ReportType, list[forms.BoundField]]]:
        return [(type, [self[f"{type}-{name}"] for name in Target._fields]) for type in ReportType]

    def changes(self) -> dict[ReportType, dict[str, int | None]]:
        """Return the targets that were edited, as `set_service_levels` takes them."""
        changes: dict[ReportType, dict[str, int | None]] = defaultdict(dict)
        for field in self.changed_data:
            type, _, name = field.partition("-")
            changes[ReportType(type)][name] = self.cleaned_data[field]
        return changes
