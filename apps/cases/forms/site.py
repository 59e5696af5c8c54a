"""The forms that reporters fill in."""

import re
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.utils import timezone
from rest_framework import serializers

from apps.cases.limits import MAX_MESSAGE_LENGTH, MAX_REQUEST_IDS
from apps.cases.models import ReportType
from apps.core.api import fields
from apps.core.pages.forms import ApiField, EndTimeField, Form, LongText, TimeField
from apps.core.problems import Expired, NotFound, Problem
from ucap.urls import InvalidURL, parse_target

# Longer than the most ids, however they are spaced.
MAX_PASTED_LENGTH = 20_000

_ID_REFUSALS = {
    NotFound.code: "We have no record of {} for your sites. Remove it, or report by site and time.",
    Expired.code: "Our record of {} has expired. Remove it, or report by site and time.",
}


class Message(LongText):
    default_error_messages = {
        "max_length": "Shorten this to %(limit_value)d characters. It has %(show_value)d."
    }

    def __init__(self, missing: str = "", **options: Any) -> None:
        super().__init__(
            max_length=MAX_MESSAGE_LENGTH,
            required=bool(missing),
            error_messages={"required": missing},
            **options,
        )

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        """No `maxlength`: a browser would silently cut a long paste."""
        return {}


class RequestIds(forms.CharField):
    """Ids as they are pasted: on lines, or between commas, spaces or quotes."""

    widget = forms.Textarea(attrs={"rows": 3, "class": "code", "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[UUID]:
        text = super().clean(value)
        too_many = forms.ValidationError(f"Enter at most {MAX_REQUEST_IDS} request ids.")
        if len(text) > MAX_PASTED_LENGTH:
            raise too_many
        uuids = list(dict.fromkeys(map(self._read, re.findall(r"""[^\s,;"'\[\]\ufeff]+""", text))))
        if len(uuids) > MAX_REQUEST_IDS:
            raise too_many
        if self.required and not uuids:
            raise forms.ValidationError(self.error_messages["required"])
        return uuids

    def _read(self, word: str) -> UUID:
        try:
            return UUID(word.lower())
        except ValueError:
            raise forms.ValidationError(
                f"“{word[:60]}” is not a request id. One looks like 0b7e2140-7b52-43a2-a9c1-15e902db8104."
            ) from None


class Site(serializers.CharField):
    """A site's name, or the address of any page on it. Gives the origin."""

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        try:
            target = parse_target(text if "://" in text else f"https://{text}")
        except InvalidURL:
            target = None
        if (
            not target
            or "*" in target.host
            or "@" in text.partition("?")[0].split("//")[-1].partition("/")[0]
        ):
            raise serializers.ValidationError("Enter the site's address, like example.org.")
        return target.origin


class CitingForm(Form):
    def add_problem(self, problem: Problem) -> None:
        """The API names a refused id by its position. A person needs the id."""
        if problem.code in _ID_REFUSALS and "errors" in problem.members and "request_uuids" in self.fields:
            uuids = self.cleaned_data["request_uuids"]
            for error in problem.members["errors"]:
                uuid = uuids[int(error["pointer"].rpartition("/")[2])]
                self.add_error("request_uuids", _ID_REFUSALS[problem.code].format(uuid))
        elif problem.code == "origin_not_covered" and "origin" in self.fields:
            self.add_error(
                "origin", "Enter one of your sites. www.example.org and example.org are different sites."
            )
        else:
            super().add_problem(problem)


class ReportForm(Form):
    """What went wrong. For a page that already has the requests."""

    type = forms.ChoiceField(
        label="What is the problem?",
        choices=ReportType.choices,
        widget=forms.RadioSelect,
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose what the problem is."),
    )
    report_message = Message(
        label="What happened?", help_text="Say what harm it did, and what you want us to do."
    )


class NewCaseForm(ReportForm, CitingForm):
    """Its `cleaned_data` are arguments for `open_case`."""

    request_uuids = RequestIds(
        label="Request ids", required=False, help_text=f"Up to {MAX_REQUEST_IDS}, one on each line."
    )
    origin = ApiField(Site(), label="Site", required=False, help_text="Like example.org, or www.example.org.")
    since = TimeField(label="When it began", required=False, help_text="In UTC, like 2027-01-31 09:30.")
    until = EndTimeField(
        label="When it ended", exclusive=False, required=False, help_text="Leave this empty if it has not."
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if "origin" in data:
            data["origin"] = "" if self._is_origin_our_guess() else data["origin"] or ""
        if since := data.get("since"):
            self._check_period(since)
        if not self.errors:
            self.require_subject()
        return data

    def require_subject(self) -> None:
        data = self.cleaned_data
        if data["request_uuids"]:
            return
        if not data["origin"]:
            self.add_error("origin", "Enter request ids, or else the site and when it began.")
        elif not data["since"]:
            self.add_error("since", "Enter when it began, or else some request ids.")

    def _is_origin_our_guess(self) -> bool:
        """The ids name their own sites, so a site that we filled in is not the reporter's allegation."""
        has_ids = bool(self.cleaned_data.get("request_uuids"))
        return has_ids and not self.fields["origin"].required and "origin" not in self.changed_data

    def _check_period(self, since: datetime) -> None:
        until = self.cleaned_data.get("until")
        if until and until < since:
            self.add_error("until", "Enter a time after it began.")
        elif not until and since > timezone.now():
            self.add_error("since", "Enter a time in the past. Times are in UTC.")


class ComplaintForm(NewCaseForm):
    """Its `cleaned_data` are arguments for `open_complaint`."""

    field_order = ["origin", "type", "report_message", "since", "until", "request_uuids", "complainant"]

    origin = ApiField(
        Site(),
        label="Site",
        help_text="Like example.org.",
        error_messages={"required": "Enter the site's address."},
    )
    report_message = Message(
        "Tell us what happened.",
        label="What happened?",
        help_text="Say what you saw, and what you want us to do. A few lines from your log will help.",
    )
    complainant = ApiField(
        fields.Email(),
        label="Your email address",
        help_text="We use it only to answer you.",
        widget=forms.EmailInput(attrs={"autocomplete": "email"}),
        error_messages={"required": "Enter your email address."},
    )

    def require_subject(self) -> None:
        """The site is enough."""


class MessageForm(Form):
    message = Message("Write your message.", label="Your message")


class AddRequestsForm(CitingForm):
    request_uuids = RequestIds(
        label="Request ids",
        help_text=f"Up to {MAX_REQUEST_IDS}, one on each line.",
        error_messages={"required": "Enter at least one request id."},
    )


class AppealForm(Form):
    message = Message(
        "Say why you think the decision is wrong.",
        label="Why is the decision wrong?",
        help_text="Tell us what we missed, and what you want us to do.",
    )
