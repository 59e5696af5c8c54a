"""The staff's forms for blocks and exclusions."""

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import Form, LongTextField
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.forms.base import AddressField, ScopeForm, parse_host_or_url, parse_uuid
from apps.exclusions.models import MAX_REASON_LENGTH, PAUSE, Status
from ucap.scopes import ScopeType
from ucap.urls import Target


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
    reason = _make_reason_field("Only staff can read it.")
    case = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, coverage: Mapping[str, bool], **options: Any) -> None:
        super().__init__(*args, **options)
        classes = [(name, name if covered else f"{name} (pause only)") for name, covered in coverage.items()]
        self.set_choices("crawler_class", [(ALL_CLASSES, "Every covered class"), *classes])
        self.set_choices(
            "scope",
            [
                (ScopeType.PATH_PREFIX.value, "One path, and everything beneath it"),
                (ScopeType.ORIGIN.value, "One origin"),
                (ScopeType.DOMAIN.value, "A domain: the site's name and all under it (leads only)"),
                (PAUSE, "Everything: pause the crawler class (leads only)"),
            ],
        )
        self.fields["site"].help_text = "Not for a pause. It need not be enrolled."
        self.fields["crawler_class"].label = "Crawler class"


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
