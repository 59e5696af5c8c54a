"""The forms on a case's page."""

from collections.abc import Sequence
from typing import Any

from django import forms
from django.http import QueryDict

from apps.accounts.models import User
from apps.cases.forms.fields import MessageField
from apps.cases.models import CannedReply, Case
from apps.cases.states import TRANSITIONS, Status
from apps.core.pages.forms import Form

NOBODY = "nobody"


class RevisionForm(Form):
    """Base for forms that carry the revision of the case that the page showed."""

    seen = forms.IntegerField(widget=forms.HiddenInput, error_messages={"required": "Reload the page."})

    def update_revision(self, revision: int) -> None:
        """Set the current revision on a stale form that is shown again with the changes."""
        self.data = {**{name: self.data.get(name) for name in self.fields}, "seen": revision}


class CannedReplyChoiceForm(Form):
    """Base for forms that can insert a canned reply into their `message`."""

    def __init__(self, *args: Any, canned: Sequence[CannedReply], **options: Any) -> None:
        super().__init__(*args, **options)
        self.canned = canned

    def with_canned_text(self, posted: QueryDict) -> dict[str, str]:
        """Return initial values: what was typed, with the chosen reply appended."""
        chosen = [each.text for each in self.canned if str(each.uuid) == posted.get("canned")]
        typed = {name: posted.get(name, "") for name in self.fields}
        return typed | {"message": "\n\n".join(filter(None, [typed["message"].rstrip(), *chosen]))}


class ReplyForm(CannedReplyChoiceForm, RevisionForm):
    message = MessageField(label="Message")
    # Any status is valid here, so that if a colleague changed it first, the error says "stale".
    status = forms.ChoiceField(label="Status", choices=Status.choices, required=False)

    def __init__(self, *args: Any, case: Case, **options: Any) -> None:
        super().__init__(*args, auto_id="reply_%s", **options)
        self.fields["message"].widget.attrs |= {"data-key": "r", "data-draft": f"{case.uuid}/reply"}
        self.fields["status"].widget.attrs["data-key"] = "s"
        self.set_status_choices(case)

    def set_status_choices(self, case: Case) -> None:
        choices = [(status.value, status.label) for status in TRANSITIONS[case.status]]
        self.fields["status"].widget.choices = [
            ("", f"Keep as {Status(case.status).label.lower()}"),
            *choices,
        ]

    def values_not_to_repeat(self) -> list[Any]:
        """Return only the message, since after Back the chosen status is no longer offered."""
        return list(self.cleaned_data["message"].split())

    def clean(self) -> dict[str, Any]:
        if not self.errors and not self.cleaned_data["message"] and not self.cleaned_data["status"]:
            self.add_error("message", "Write a message, or choose a new status.")
        return self.cleaned_data


class NoteForm(Form):
    text = MessageField("Write the note.", label="Note")

    def __init__(self, *args: Any, case: Case, **options: Any) -> None:
        super().__init__(*args, auto_id="note_%s", **options)
        self.fields["text"].widget.attrs |= {"data-key": "p", "data-draft": f"{case.uuid}/note"}


class AssigneeForm(Form):
    assignee = forms.CharField(
        label="To", widget=forms.Select, error_messages={"required": "Choose who gets it."}
    )
    note = MessageField(label="Private note")

    def __init__(self, *args: Any, people: Sequence[User], **options: Any) -> None:
        super().__init__(*args, auto_id="hand_%s", **options)
        self._people = {user.email: user for user in people}
        self.fields["assignee"].widget.attrs["data-key"] = "h"
        self.fields["assignee"].widget.choices = [
            ("", "Choose"),
            *((email, email) for email in self._people),
            (NOBODY, "Nobody: back to the queue"),
        ]
        self.fields["note"].widget.attrs["rows"] = 2

    def clean_assignee(self) -> User | None:
        email = self.cleaned_data["assignee"]
        if email != NOBODY and email not in self._people:
            raise forms.ValidationError("Choose someone from the list.")
        return self._people.get(email)


class HandOverForm(AssigneeForm, RevisionForm):
    """Assigns the case to a colleague, or returns it to the queue."""


class TakeForm(RevisionForm):
    """Assigns the case to whoever sends the form."""


class MarkReadForm(RevisionForm):
    """Marks the reporter's message as needing no answer."""
