"""The forms that reporters fill in."""

from contextlib import suppress
from typing import Any

from django import forms
from django.http import HttpRequest
from rest_framework.serializers import ValidationError

from apps.cases.actions import MissingSubject
from apps.cases.forms.attachments import AttachmentsForm
from apps.cases.forms.fields import MessageField, RequestIdsField
from apps.cases.limits import MAX_REQUEST_IDS
from apps.cases.models import ReportType
from apps.core.api import fields
from apps.core.pages.forms import ApiField, EndTimeField, Form, LocalTimesForm, TimeField
from apps.core.problems import Expired, NotFound, Problem
from apps.tenants.api.serializers.fields import PastedOriginField

_ID_ERRORS = {
    NotFound.code: "We have no record of {} for your sites. Remove it, or report by site and time.",
    Expired.code: "Our record of {} has expired. Remove it, or report by site and time.",
}


class RequestIdErrorsForm(Form):
    """Base for forms that cite requests. It rewords the actions' errors for a page."""

    def add_problem(self, problem: Problem) -> None:
        """Show a refused request by its id, where the API gives its position."""
        if problem.code in _ID_ERRORS and "errors" in problem.members and "request_uuids" in self.fields:
            uuids = self.cleaned_data["request_uuids"]
            for error in problem.members["errors"]:
                uuid = uuids[int(error["pointer"].rpartition("/")[2])]
                self.add_error("request_uuids", _ID_ERRORS[problem.code].format(uuid))
        elif problem.code == "origin_not_covered" and "origin" in self.fields:
            self.add_error(
                "origin", "Enter one of your sites. www.example.org and example.org are different sites."
            )
        else:
            super().add_problem(problem)


class ReportForm(Form):
    """The type and text of a report, for a page that already knows the requests."""

    type = forms.ChoiceField(
        label="What is the problem?",
        choices=ReportType.choices,
        widget=forms.RadioSelect,
        error_messages=dict.fromkeys(("required", "invalid_choice"), "Choose what the problem is."),
    )
    report_message = MessageField(
        label="What happened?", help_text="Say what harm it did, and what you want us to do."
    )


class NewCaseForm(ReportForm, RequestIdErrorsForm, LocalTimesForm, AttachmentsForm):
    """A whole report. Its `cleaned_data` are arguments for `open_case`."""

    field_order = ["type", "report_message", "request_uuids", "origin", "since", "until", "attachments"]

    request_uuids = RequestIdsField(
        label="Request ids", required=False, help_text=f"Up to {MAX_REQUEST_IDS}, one on each line."
    )
    origin = ApiField(
        PastedOriginField(), label="Site", required=False, help_text="Like example.org, or www.example.org."
    )
    since = TimeField(label="When it began", required=False, help_text="Like 2027-01-31 09:30.")
    until = EndTimeField(
        label="When it ended", exclusive=False, required=False, help_text="Leave this empty if it has not."
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if "origin" in data:
            data["origin"] = "" if self._is_origin_only_prefilled() else data["origin"] or ""
        return data

    def add_problem(self, problem: Problem) -> None:
        """Show a missing subject beside the first field that is empty, in the page's words."""
        if not isinstance(problem, MissingSubject):
            super().add_problem(problem)
        elif not self.cleaned_data["origin"]:
            self.add_error("origin", "Enter request ids, or else the site and when it began.")
        else:
            self.add_error("since", "Enter when it began, or else some request ids.")

    def _is_origin_only_prefilled(self) -> bool:
        """Return whether the origin was only prefilled, and request ids name the sites instead."""
        has_ids = bool(self.cleaned_data.get("request_uuids"))
        return has_ids and not self.fields["origin"].required and "origin" not in self.changed_data


class MessageForm(AttachmentsForm):
    field_order = ["message"]

    message = MessageField("Write your message.", label="Your message")


class AddRequestsForm(RequestIdErrorsForm):
    request_uuids = RequestIdsField(
        label="Request ids",
        help_text=f"Up to {MAX_REQUEST_IDS}, one on each line.",
        error_messages={"required": "Enter at least one request id."},
    )


class AppealForm(Form):
    message = MessageField(
        "Say why you think the decision is wrong.",
        label="Why is the decision wrong?",
        help_text="Tell us what we missed, and what you want us to do.",
    )


def get_initial_report(request: HttpRequest) -> dict[str, Any]:
    """Return a report form's initial values, taken from the query string."""
    query = request.GET
    initial: dict[str, Any] = {name: query.get(name, "") for name in ("type", "origin", "since", "until")}
    for name in ("since", "until"):
        with suppress(ValidationError):
            if ":" in initial[name]:
                initial[name] = fields.DateTimeField().to_internal_value(initial[name])
    return initial | {
        # A domain does not say which of its hosts is meant.
        "origin": "" if initial["origin"].startswith("*.") else initial["origin"],
        "request_uuids": query.getlist("request"),
    }
