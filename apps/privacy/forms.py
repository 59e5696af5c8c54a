from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.http import QueryDict
from django.utils.html import format_html

from apps.core.pages.forms import Form, LongText
from apps.core.problems import Invalid, NotFound
from apps.tenants.fields import MAX_REASON_LENGTH


class SubjectForm(Form):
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
        what = "case" if "case" in query else "request"
        return {"what": what, "uuid": query.get(what, "")}

    @contextmanager
    def subject(self) -> Iterator[dict[str, UUID]]:
        what = self.cleaned_data["what"]
        try:
            yield {"report_uuid" if what == "case" else "request_uuid": self.cleaned_data["uuid"]}
        except NotFound:
            raise Invalid({"/uuid": f"We cannot find a {what} with that id. Check it."}) from None


class RequestForm(SubjectForm):
    reason = LongText(
        label="Why should it be removed?",
        help_text="Say what kind of personal data it is. You need not repeat it.",
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Say why it should be removed."},
    )


class DirectForm(SubjectForm):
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
    message = LongText(
        label="Message to the organisation",
        help_text="They read this. Do not repeat the personal data.",
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Give the reason for your decision."},
    )


class DeletionForm(Form):
    name = forms.CharField(
        label="Organisation's name",
        error_messages={"required": "Type the name, to show that you mean it."},
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false"}),
    )

    def __init__(self, *args: Any, name: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._name = name
        # Django does not escape help text.
        self.fields["name"].help_text = format_html("Type <strong>{}</strong> to confirm.", name)

    def clean_name(self) -> None:
        if self.cleaned_data["name"].casefold().split() != self._name.casefold().split():
            raise forms.ValidationError("That is not this organisation's name.")
