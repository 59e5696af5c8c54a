"""An organisation's forms for exclusions."""

from collections.abc import Mapping
from typing import Any

from django import forms

from apps.core.pages.forms import Form, LongTextField
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.forms.base import ADDRESS_INPUT_ATTRS, AddressField, ScopeForm, parse_host_or_url
from apps.exclusions.models import INDEFINITE, MAX_REASON_LENGTH
from ucap.urls import MAX_URL_LENGTH, InvalidURL, Target


class ExclusionForm(ScopeForm):
    """A new exclusion, with an optional address to preview it against."""

    duration = forms.ChoiceField(
        label="For how long",
        choices=[
            (INDEFINITE, "Until it is revoked"),
            ("PT1H", "1 hour"),
            ("P1D", "1 day"),
            ("P7D", "7 days"),
            ("P30D", "30 days"),
            ("P90D", "90 days"),
            ("P1Y", "1 year"),
        ],
    )
    reason = LongTextField(
        label="Note",
        required=False,
        max_length=MAX_REASON_LENGTH,
        help_text="Your organisation and our staff can read it. A later owner of the site cannot.",
        widget=forms.Textarea({"rows": 2}),
    )
    related_request_uuid = forms.UUIDField(required=False, widget=forms.HiddenInput)
    trial = forms.CharField(
        label="Address or path to try",
        required=False,
        max_length=MAX_URL_LENGTH,
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )

    def __init__(self, *args: Any, coverage: Mapping[str, bool], **options: Any) -> None:
        super().__init__(*args, **options)
        covered = [(name, f"Only {name}") for name in coverage if coverage[name]]
        self.set_choices("crawler_class", [(ALL_CLASSES, "All that exclusions cover"), *covered])
        self.fields["site"].required = True
        self.fields["site"].error_messages["required"] = "Enter the site's address"
        self.fields["site"].widget.attrs["list"] = "own-sites"

    def get_preview_target(self) -> Target | None:
        """Return the URL to preview, if a valid form has one. A bare path is on the site being excluded."""
        text = self.cleaned_data["trial"]
        if not text:
            return None
        if text.startswith("/"):
            text = self.cleaned_data["site"].origin + text
        try:
            return parse_host_or_url(text).target
        except InvalidURL:
            self.add_error("trial", "Enter an address or a path, like /private/page")
            return None


class CheckForm(Form):
    """Asks for a URL, to list the exclusions that cover it."""

    url = AddressField(label="Address", error_messages={"required": "Enter an address on one of your sites"})
