"""The filters of an organisation's traffic pages."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from django import forms
from django.utils import timezone
from rest_framework.serializers import ValidationError

from apps.core.api import fields
from apps.core.pages.forms import DATE_FORMATS, ApiField, Form
from apps.records import access, retention
from apps.records.charts import ERROR_OUTCOMES, OUTCOMES
from apps.records.forms.base import PeriodForm, RequestIdField
from apps.records.targets import escape_wildcards
from apps.tenants import sites
from apps.tenants.api.serializers.fields import PathPrefixField, SitePatternField
from ucap.urls import InvalidURL, normalise_path

DEFAULT_DAYS = 30
ANY_ERROR = "error"


class LookUpForm(Form):
    id = RequestIdField(
        label="Request id",
        help_text="The value of the Crawler-Request-ID header.",
        error_messages={"required": "Enter a request id."},
    )


class SiteSelect(forms.Select):
    template_name = "site/traffic/select.html"


class DayField(forms.DateField):
    """A date. An ambiguous one such as 01/02/2027 is refused."""

    input_formats = ["%Y-%m-%d", *DATE_FORMATS]
    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")
    default_error_messages = {"invalid": "Enter the year first or name the month, like 2027-01-31."}


class OverviewForm(Form):
    """A site and a range of days. Both days are always in the cleaned data, cut to what is kept."""

    origin = ApiField(SitePatternField(allow_link=True), label="Site", required=False, widget=SiteSelect)
    first_day = DayField(label="First day (UTC)", required=False)
    last_day = DayField(label="Last day (UTC)", required=False)
    # The period's length when it has no first day. The links to today and the last week use it.
    days = forms.TypedChoiceField(
        coerce=int,
        choices=lambda: [(days, days) for days in access.list_periods()],
        required=False,
        empty_value=None,
        widget=forms.HiddenInput,
    )
    # Whether the first day that was asked for is past retention.
    starts_too_early = False

    def set_sites(self, keys: Sequence[str], *, together: bool) -> None:
        """Set the sites to choose from. With `together`, "All your sites" is a choice too."""
        choices = [(sites.pattern(key), sites.describe(key)) for key in keys]
        self.fields["origin"].widget.choices = [("", "All your sites")] * together + choices

    def clean(self) -> None:
        if self.errors:
            return
        today, oldest = timezone.now().date(), retention.get_record_cutoff().date()
        first: date | None = self.cleaned_data["first_day"]
        last: date = min(self.cleaned_data["last_day"] or today, today)
        if first and first > today:
            self.add_error("first_day", f"That day has not begun. In UTC it is {today.day} {today:%B %Y}.")
        elif first and first > last:
            self.add_error("last_day", "Enter a day that is not before the first.")
        elif last < oldest:
            message = f"We no longer keep requests from before {oldest.day} {oldest:%B %Y}."
            self.add_error("last_day", message)
        else:
            days = self.cleaned_data["days"] or min(DEFAULT_DAYS, access.list_periods()[-1])
            self.starts_too_early = bool(first and first < oldest)
            first = max(first or last - timedelta(days=days - 1), oldest)
            self.cleaned_data |= {"first_day": first, "last_day": last}


class SearchForm(PeriodForm):
    field_order = ["origin", "path_prefix", "match", "source_ip", "answer"]
    origin = ApiField(
        SitePatternField(allow_link=True),
        label="Site",
        required=False,
        widget=forms.TextInput({"list": "sites", "placeholder": "All your sites"}),
    )
    path_prefix = forms.CharField(
        label="Path, or folder", required=False, widget=forms.TextInput({"placeholder": "/shop"})
    )
    match = forms.ChoiceField(
        label="Paths under it", choices=[("", "Include"), ("exact", "Leave out")], required=False
    )
    source_ip = ApiField(fields.IPAddressField(), label="IP address", required=False)
    answer = forms.ChoiceField(
        label="Your site answered",
        choices=[("", "Anything"), (ANY_ERROR, "Any error"), *OUTCOMES.items()],
        required=False,
    )

    def clean_path_prefix(self) -> str | None:
        """Return the normalised path, which is "" for the home page, or None if none was given.

        A pasted URL also sets the site, and any query is dropped.
        """
        if not self.cleaned_data["path_prefix"]:
            return None
        text = self.cleaned_data["path_prefix"].partition("?")[0]
        try:
            if re.match("https?://", text, re.IGNORECASE):
                target = sites.parse_address(text).target
                self.cleaned_data["origin"] = sites.origin_key(target.origin)
                text = escape_wildcards(target.path)
            text = f"/{text.lstrip('/')}"
            # One whole path is no pattern, and may be as long as any that was requested.
            is_exact = self.data.get("match") == "exact"
            return normalise_path(text if is_exact else PathPrefixField().run_validation(text))
        except InvalidURL as error:
            raise forms.ValidationError(str(error)) from None
        except ValidationError as error:
            raise forms.ValidationError([str(detail) for detail in error.detail]) from None

    @property
    def filters(self) -> dict[str, Any]:
        """Return the cleaned data as keyword arguments for `disclosure.search`."""
        data = self.cleaned_data
        answer = data["answer"]
        return {
            "site": data["origin"],
            "path" if data["match"] else "path_prefix": data["path_prefix"],
            "outcomes": ERROR_OUTCOMES if answer == ANY_ERROR else [int(answer)] if answer else (),
            **{name: data[name] for name in ("source_ip", "since", "until")},
        }
