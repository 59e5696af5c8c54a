"""The fields that the organisation's and staff's redaction forms share."""

from collections.abc import Iterator
from contextlib import contextmanager
from uuid import UUID

from django import forms
from django.http import QueryDict

from apps.core.pages.forms import Form
from apps.core.problems import Invalid, NotFound


class SubjectForm(Form):
    """Names the record or case to redact."""

    what = forms.ChoiceField(
        label="What holds the personal data?",
        choices=[("request", "The record of a request"), ("case", "A case")],
        widget=forms.RadioSelect,
        error_messages={"required": "Select a record or a case."},
    )
    uuid = forms.UUIDField(
        label="Its id",
        error_messages={
            "required": "Enter the request id or the case id.",
            "invalid": "Enter the whole id. It has 36 characters, four of them hyphens.",
        },
    )

    @staticmethod
    def named_in(query: QueryDict) -> dict[str, str]:
        """Return initial values from a link's `request` or `case` parameter."""
        what = "case" if "case" in query else "request"
        return {"what": what, "uuid": query.get(what, "")}

    @contextmanager
    def subject(self) -> Iterator[dict[str, UUID]]:
        """Yield the subject as arguments for an action, and turn NotFound into a field error."""
        what = self.cleaned_data["what"]
        try:
            yield {"report_uuid" if what == "case" else "request_uuid": self.cleaned_data["uuid"]}
        except NotFound:
            raise Invalid({"/uuid": f"We cannot find a {what} with that id. Check it."}) from None
