"""The staff's forms for blocks and exclusions."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import Form, LongTextField
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.forms.base import AddressField, ScopeForm, parse_host_or_url, parse_uuid
from apps.exclusions.models import JOB, MAX_REASON_LENGTH, PAUSE, Status
from ucap.scopes import ScopeType
from ucap.urls import Target
from ucap.wire import MAX_JOB_LENGTH


def _make_reason_field(help_text: str) -> LongTextField:
    return LongTextField(
        label="Reason",
        max_length=MAX_REASON_LENGTH,
        help_text=help_text,
        error_messages={"required": "Say why"},
    )


class IdOrHostField(AddressField):
    default_error_messages = {"invalid": "Enter an id, or a host like example.org"}

    def read(self, text: str) -> UUID | Target:
        return parse_uuid(text) or parse_host_or_url(text, allow_wildcard=True).target


class BlockForm(ScopeForm):
    job = forms.CharField(
        label="Job",
        required=False,
        max_length=MAX_JOB_LENGTH,
        help_text="Only if you chose one job. Its name as records show it.",
    )
    reason = _make_reason_field("Only staff can read it.")
    case = forms.UUIDField(required=False, widget=forms.HiddenInput)
    incident = forms.UUIDField(required=False, widget=forms.HiddenInput)

    field_order = ["requests_per_minute", "scope", "site", "path", "job"]

    def __init__(self, *args: Any, coverage: Mapping[str, bool], **options: Any) -> None:
        super().__init__(*args, **options)
        classes = [(name, name if covered else f"{name} (pause only)") for name, covered in coverage.items()]
        self.set_choices("crawler_class", [(ALL_CLASSES, "Every covered class"), *classes])
        scopes = [
            (ScopeType.PATH_PREFIX.value, "One path and everything beneath it, or a pattern"),
            (ScopeType.ORIGIN.value, "One origin"),
            (ScopeType.DOMAIN.value, "A domain: the site's name and all under it (leads only)"),
        ]
        self.fields["site"].help_text = "It need not be enrolled."
        if self.is_limit:
            del self.fields["job"]
        else:
            scopes.append((JOB, "One job, on every site (leads only)"))
            scopes.append((PAUSE, "Everything: pause the crawler class (leads only)"))
            self.fields["site"].help_text = "Not for a job or a pause. It need not be enrolled."
        self.set_choices("scope", scopes)
        self.fields["crawler_class"].label = "Crawler class"

    def clean_job(self) -> str:
        scope, job = self.cleaned_data.get("scope"), self.cleaned_data["job"]
        if scope == JOB and not job:
            raise forms.ValidationError("Enter the job's name")
        if job and scope not in (None, JOB):
            raise forms.ValidationError("This would stop every job. Choose “One job”, or empty the job")
        return str(job)


class LiftForm(Form):
    """The reason for lifting a block."""

    reason = _make_reason_field("Only staff can read it.")


class RejectionForm(Form):
    """The reason for rejecting an exclusion."""

    reason = _make_reason_field("It is mailed to the site's owner, and any later owner can read it too.")


class SearchForm(Form):
    """The filters of the list of blocks."""

    q = IdOrHostField(label="Host, URL or id", required=False)
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *Status.choices])


class ExclusionSearchForm(SearchForm):
    """The filters of the list of exclusions. Unlike blocks, they can expire."""

    status = forms.ChoiceField(
        required=False,
        choices=list(
            {
                "": "Any",
                **dict(Status.choices),
                "revoking": "Revoking or expiring",
                "revoked": "Revoked or expired",
            }.items()
        ),
    )
