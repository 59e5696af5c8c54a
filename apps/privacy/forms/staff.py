"""Staff forms for redaction and for searching the audit log."""

from typing import Any
from uuid import UUID

from django import forms

from apps.core.audit import Event
from apps.core.pages.forms import ApiField, EndTimeField, Form, LongTextField, TimeField
from apps.privacy.audit_log.formatting import parse_uuid
from apps.privacy.forms.base import SubjectForm
from apps.tenants.api.serializers.fields import SitePatternField
from apps.tenants.models.claims import MAX_REASON_LENGTH


class DirectRedactionForm(SubjectForm):
    sure = forms.BooleanField(
        label="I understand that this cannot be undone",
        error_messages={"required": "Tick the box to go on."},
    )


class DecisionForm(Form):
    grant = forms.TypedChoiceField(
        label="Decision",
        choices=[("yes", "Grant it, and redact now. This cannot be undone"), ("no", "Refuse it")],
        coerce=lambda answer: answer == "yes",
        widget=forms.RadioSelect,
        error_messages={"required": "Select grant or refuse."},
    )
    message = LongTextField(
        label="Message to the organisation",
        help_text="They read this. Do not repeat the personal data.",
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Give the reason for your decision."},
    )


class OrganisationField(ApiField):
    """Takes an organisation's id, or one of its sites."""

    def clean(self, value: Any) -> UUID | str | None:
        return parse_uuid((value or "").strip()) or super().clean(value)


class AuditLogSearchForm(Form):
    actor = forms.CharField(
        required=False, max_length=254, widget=forms.TextInput({"placeholder": "Email or id"})
    )
    event = forms.ChoiceField(
        required=False, choices=[("", "All but API calls"), *((event, event) for event in sorted(Event))]
    )
    organisation = OrganisationField(
        SitePatternField(allow_link=True),
        required=False,
        widget=forms.TextInput({"placeholder": "Site or id"}),
    )
    subject = forms.CharField(
        required=False, max_length=500, widget=forms.TextInput({"placeholder": "Id or email"})
    )
    since = TimeField(label="From (UTC)", required=False)
    until = EndTimeField(label="Until (UTC)", exclusive=True, required=False)

    def clean_subject(self) -> str:
        text: str = self.cleaned_data["subject"]
        return str(parse_uuid(text) or text)
