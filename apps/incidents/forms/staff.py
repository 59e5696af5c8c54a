"""Forms on the staff pages for incidents."""

from typing import Any
from uuid import UUID

from django import forms
from django.db.models import QuerySet

from apps.cases.limits import MAX_MESSAGE_LENGTH
from apps.cases.states import CLOSED, Status
from apps.core.pages.edit_forms import EditForm
from apps.core.pages.forms import EndTimeField, Form, LongTextField, TimeField
from apps.core.templatetags.portal import words
from apps.incidents.actions import MAX_CASES
from apps.incidents.models import Incident
from apps.incidents.replies import Reply
from ucap.wire import MAX_JOB_LENGTH

MAX_NOTICE_LENGTH = 1000
_NO_TITLE = "Enter a title for the incident."


class CaseIdsField(forms.Field):
    widget = forms.MultipleHiddenInput
    default_error_messages = {"required": "Choose at least one case."}

    def to_python(self, value: Any) -> list[UUID]:
        try:
            uuids = list(dict.fromkeys(UUID(text) for each in value or () for text in each.split(",")))
        except ValueError:
            raise forms.ValidationError("One of these is not a case's id.") from None
        if len(uuids) > MAX_CASES:
            raise forms.ValidationError(f"Choose at most {MAX_CASES} cases.")
        return uuids


class IncidentForm(Form):
    title = forms.CharField(max_length=120, error_messages={"required": _NO_TITLE})
    summary = LongTextField(label="What is known", required=False, max_length=MAX_MESSAGE_LENGTH)
    job = forms.CharField(
        required=False,
        max_length=MAX_JOB_LENGTH,
        help_text="As the crawler recorded it. It finds the sites affected, and their cases.",
    )
    since = TimeField(label="From", required=False, help_text="In UTC, like 2027-01-31 09:30.")
    until = EndTimeField(label="To", exclusive=True, required=False)

    def clean_until(self) -> Any:
        since, until = self.cleaned_data.get("since"), self.cleaned_data["until"]
        if since and until and until <= since:
            raise forms.ValidationError("Enter a time after the start.")
        return until


class NewIncidentForm(IncidentForm):
    alert = forms.UUIDField(required=False, widget=forms.HiddenInput)


class EditIncidentForm(EditForm, IncidentForm):
    pass


class CasesForm(Form):
    case = CaseIdsField()


class AttachForm(CasesForm):
    incident: "forms.ModelChoiceField[Incident]" = forms.ModelChoiceField(
        None, required=False, empty_label="A new incident"
    )
    title = forms.CharField(label="Title of the new incident", required=False, max_length=120)

    def __init__(self, *args: Any, incidents: QuerySet[Incident], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["incident"].queryset = incidents  # type: ignore[attr-defined]

    def clean_title(self) -> str:
        if not (self.cleaned_data.get("incident") or self.cleaned_data["title"]):
            raise forms.ValidationError(_NO_TITLE)
        return str(self.cleaned_data["title"])


class ReplyForm(Form):
    # The action leaves out the cases that have had the same words.
    may_repeat = True

    message = LongTextField(
        max_length=MAX_MESSAGE_LENGTH,
        help_text="Every reporter reads these words, so name no site.",
        error_messages={"required": "Enter the reply."},
    )
    status = forms.ChoiceField(
        label="Move each case to",
        required=False,
        choices=[
            ("", "Leave as it is"),
            *((each.value, words(each)) for each in (Status.INVESTIGATING, *CLOSED)),
        ],
    )
    include_unverified = forms.BooleanField(
        label="Also send it to complainants who have not proved their site", required=False
    )
    include_answered = forms.BooleanField(
        label="Also send it to cases that have had an earlier reply from this incident", required=False
    )

    @property
    def reply(self) -> Reply:
        return Reply(**self.cleaned_data)


class NoticeForm(EditForm):
    text = LongTextField(
        label="Notice",
        max_length=MAX_NOTICE_LENGTH,
        help_text="Anyone can read it. Say what happened, when, and what you are doing.",
        error_messages={"required": "Enter the notice."},
    )


class AlertForm(Form):
    may_repeat = True

    alert = forms.UUIDField()
