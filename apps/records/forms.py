"""The filters of the traffic pages. They are sent with GET, so that a search can be bookmarked."""

import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django import forms
from rest_framework.serializers import ValidationError

from apps.core.api import fields
from apps.core.pages.forms import ApiField, EndTimeField, Form, TimeField
from apps.records.targets import as_prefix
from apps.tenants import sites
from apps.tenants.api.serializers.fields import PathPrefixField, SitePatternField
from ucap.urls import InvalidURL, normalise_path, parse_target
from ucap.wire import MAX_JOB_LENGTH

_UUID = re.compile(r"\b[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}\b")


class RequestIdField(forms.CharField):
    """Takes the id with whatever was copied along, such as the header's name or quotes."""

    def clean(self, value: Any) -> UUID | None:
        text = super().clean(value)
        found = {UUID(each) for each in _UUID.findall(text.lower())}
        if len(found) > 1:
            raise forms.ValidationError("That holds several ids. Enter one.")
        if text and not found:
            raise forms.ValidationError("Enter the whole id: 36 characters, in five groups with hyphens.")
        return found.pop() if found else None


class LookUpForm(Form):
    id = RequestIdField(
        label="Request id",
        help_text="The value of the Crawler-Request-ID header.",
        error_messages={"required": "Enter a request id."},
    )


class SiteSelect(forms.Select):
    template_name = "site/traffic/select.html"


class OverviewForm(Form):
    origin = ApiField(SitePatternField(), label="Site", required=False, widget=SiteSelect)
    days = forms.TypedChoiceField(label="Period", coerce=int, required=False, empty_value=None)

    def offer(self, keys: Sequence[str], periods: Sequence[int], *, together: bool) -> None:
        choices = [(sites.pattern(key), sites.describe(key)) for key in keys]
        self.fields["origin"].widget.choices = [("", "All your sites")] * together + choices
        self.fields["days"].choices = [  # type: ignore[attr-defined]
            (days, "Today" if days == 1 else f"Last {days} days") for days in periods
        ]


class _PeriodForm(Form):
    since = TimeField(
        label="From (UTC)", required=False, widget=forms.TextInput({"placeholder": "2027-01-31 09:30"})
    )
    until = EndTimeField(label="Until (UTC)", exclusive=True, required=False, widget=forms.TextInput)

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until <= since:
            self.add_error("until", "Enter a later time than the first.")


class SearchForm(_PeriodForm):
    field_order = ["origin", "path_prefix", "source_ip"]
    origin = ApiField(
        SitePatternField(),
        label="Site",
        required=False,
        widget=forms.TextInput({"list": "sites", "placeholder": "All your sites"}),
    )
    path_prefix = forms.CharField(
        label="Path, or folder", required=False, widget=forms.TextInput({"placeholder": "/shop"})
    )
    source_ip = ApiField(fields.Address(), label="IP address", required=False)

    def clean_path_prefix(self) -> str:
        """People paste a whole URL, or a path from a log with its query."""
        text = self.cleaned_data["path_prefix"].partition("?")[0]
        try:
            if re.match("https?://", text, re.IGNORECASE):
                target = parse_target(text)
                self.cleaned_data["origin"] = sites.origin_key(target.origin)
                text = as_prefix(target.path)
            return normalise_path(PathPrefixField().run_validation(f"/{text.lstrip('/')}"))
        except InvalidURL as error:
            raise forms.ValidationError(str(error)) from None
        except ValidationError as error:
            raise forms.ValidationError([str(detail) for detail in error.detail]) from None

    @property
    def filters(self) -> dict[str, Any]:
        """As `disclosure.search` takes them."""
        return {"site" if name == "origin" else name: value for name, value in self.cleaned_data.items()}


class StaffSearchForm(_PeriodForm):
    field_order = ["id", "origin", "job"]
    id = RequestIdField(label="Request id", required=False)
    origin = ApiField(
        SitePatternField(),
        label="Origin or *.domain",
        required=False,
        widget=forms.TextInput({"placeholder": "example.org"}),
    )
    job = forms.CharField(required=False, max_length=MAX_JOB_LENGTH)

    def clean(self) -> None:
        super().clean()
        if not self.errors and not any(self.cleaned_data[name] for name in self.field_order):
            self.add_error(None, "Enter a request id, an origin or a job.")
