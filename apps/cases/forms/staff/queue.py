"""The queue's search form, and the forms for bulk steps."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms

from apps.accounts.models import User
from apps.cases import queue
from apps.cases.forms.fields import MessageField
from apps.cases.forms.staff.case import AssigneeForm, CannedReplyChoiceForm
from apps.cases.limits import MAX_BULK_CASES
from apps.cases.models import ReportType, Turn
from apps.cases.states import CLOSED, Status
from apps.core.pages.forms import ApiField, Form
from apps.tenants.api.serializers.fields import SitePatternField

ANY = [("", "Any")]


def _choice(label: str, choices: Sequence[tuple[Any, Any]]) -> forms.ChoiceField:
    return forms.ChoiceField(
        label=label,
        choices=[*ANY, *choices],
        required=False,
        error_messages={"invalid_choice": "Choose from the list."},
    )


class SearchForm(Form):
    view = forms.ChoiceField(choices=queue.QueueTab.choices, required=False, widget=forms.HiddenInput)
    q = forms.CharField(
        label="Search",
        required=False,
        max_length=queue.MAX_SEARCH_LENGTH,
        widget=forms.SearchInput(attrs={"placeholder": "Any id, host or words", "data-key": "/"}),
    )
    status = _choice("Status", Status.choices)
    type = _choice("Category", ReportType.choices)
    crawler_class = forms.CharField(label="Crawler class", required=False, widget=forms.Select)
    origin = ApiField(
        SitePatternField(allow_link=True),
        label="Origin",
        required=False,
        widget=forms.TextInput(attrs={"placeholder": "*.example.org"}),
    )
    age = _choice("Age", queue.Age.choices)
    assignee = forms.CharField(required=False, max_length=254, widget=forms.Select)
    incident = forms.UUIDField(
        required=False, widget=forms.Select, error_messages={"invalid": "Choose from the list."}
    )
    turn = _choice("Whose turn", Turn.choices)
    sort = forms.ChoiceField(
        choices=queue.Sort.choices, required=False, error_messages={"invalid_choice": "Choose from the list."}
    )

    def set_choices(
        self, classes: Sequence[str], people: Sequence[User], incidents: Sequence[tuple[UUID, str]]
    ) -> None:
        """Fill the lists that depend on what is stored. A value from an old link stays in its list."""
        lists = {
            "crawler_class": {name: name for name in classes},
            "assignee": {queue.NOBODY: "Nobody"} | {user.email: user.email for user in people},
            "incident": {str(uuid): title for uuid, title in incidents},
        }
        for name, labels in lists.items():
            if given := self.cleaned_data.get(name):
                labels.setdefault(str(given), str(given))
            self.fields[name].widget.choices = [*ANY, *labels.items()]
        default, *others = queue.list_sorts(self.shown_view)
        self.fields["sort"].widget.choices = [
            ("", default.label),
            *((each.value, each.label) for each in others),
        ]

    @property
    def shown_sort(self) -> queue.Sort:
        return queue.choose_sort(self.shown_view, self.cleaned_data.get("sort"))

    @property
    def filters(self) -> queue.Filters:
        return queue.Filters.from_data(self.cleaned_data)

    @property
    def shown_view(self) -> str:
        """Return the tab to show. Unless one was chosen, a search or a status includes closed cases."""
        data = self.cleaned_data
        return data.get("view") or (
            queue.QueueTab.ALL if data.get("q") or data.get("status") else queue.QueueTab.OPEN
        )


class CaseRevisionsField(forms.CharField):
    """The cases that a preview listed, each with the revision that it had."""

    widget = forms.HiddenInput
    default_error_messages = {"required": "There is no case to act on. Go back to the queue and choose some."}

    def clean(self, value: Any) -> dict[UUID, int]:
        pairs = [pair.partition(":") for pair in super().clean(value).split()]
        try:
            if len(pairs) <= MAX_BULK_CASES:
                return {UUID(uuid): int(revision) for uuid, _, revision in pairs}
        except ValueError:
            pass
        raise forms.ValidationError(self.error_messages["required"])


class BulkForm(Form):
    cases = CaseRevisionsField()
    # The cursor of the next batch, if more cases matched than one step takes.
    rest = forms.CharField(required=False, widget=forms.HiddenInput)


class BulkAssignForm(AssigneeForm, BulkForm):
    pass


class BulkReplyForm(CannedReplyChoiceForm, BulkForm):
    message = MessageField(
        "Write the reply.", label="Reply", help_text="Each reporter gets it alone, and learns of no other."
    )


class BulkCloseForm(CannedReplyChoiceForm, BulkForm):
    field_order = ["status"]

    status = forms.ChoiceField(
        label="Outcome",
        choices=[(status.value, status.label) for status in CLOSED],
        widget=forms.RadioSelect,
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose an outcome."),
    )
    message = MessageField(
        label="Message", help_text="Each reporter gets it alone. Without one, they get the standard words."
    )

    def list_statuses(self) -> Sequence[Status]:
        return CLOSED


class TakeNextForm(Form):
    pass
