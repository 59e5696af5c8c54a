"""The filters of an organisation's traffic pages."""

import re
from collections.abc import Sequence
from typing import Any

from django import forms
from rest_framework.serializers import ValidationError

from apps.core.api import fields
from apps.core.pages.forms import ApiField, Form
from apps.records.forms.base import PeriodForm, RequestIdField
from apps.records.targets import escape_wildcards
from apps.tenants import sites
from apps.tenants.api.serializers.fields import PathPrefixField, SitePatternField
from ucap.urls import InvalidURL, normalise_path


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

    def set_choices(self, keys: Sequence[str], periods: Sequence[int], *, together: bool) -> None:
        """Set the sites and periods to choose from. With `together`, "All your sites" is a choice too."""
        choices = [(sites.pattern(key), sites.describe(key)) for key in keys]
        self.fields["origin"].widget.choices = [("", "All your sites")] * together + choices
        self.fields["days"].choices = [  # type: ignore[attr-defined]
            (days, "Today" if days == 1 else f"Last {days} days") for days in periods
        ]


class SearchForm(PeriodForm):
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
    source_ip = ApiField(fields.IPAddressField(), label="IP address", required=False)

    def clean_path_prefix(self) -> str:
        """Return the normalised path. A pasted URL also sets the site, and any query is dropped."""
        text = self.cleaned_data["path_prefix"].partition("?")[0]
        try:
            if re.match("https?://", text, re.IGNORECASE):
                target = sites.parse_address(text).target
                self.cleaned_data["origin"] = sites.origin_key(target.origin)
                text = escape_wildcards(target.path)
            return normalise_path(PathPrefixField().run_validation(f"/{text.lstrip('/')}"))
        except InvalidURL as error:
            raise forms.ValidationError(str(error)) from None
        except ValidationError as error:
            raise forms.ValidationError([str(detail) for detail in error.detail]) from None

    @property
    def filters(self) -> dict[str, Any]:
        """Return the cleaned data as keyword arguments for `disclosure.search`."""
        return {"site" if name == "origin" else name: value for name, value in self.cleaned_data.items()}
