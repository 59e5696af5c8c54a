"""The forms on a case's page."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django import forms
from django.utils.functional import cached_property

from apps.accounts.models import User
from apps.cases import placeholders
from apps.cases.forms.attachments import AttachmentsForm
from apps.cases.forms.fields import MessageField
from apps.cases.models import CannedReply, Case, ReportType
from apps.cases.models.cases import MAX_SUBJECT_LENGTH
from apps.cases.queue import MAX_SEARCH_LENGTH, NOBODY
from apps.cases.states import ON_FIRST_REPLY, TRANSITIONS, Status
from apps.core.pages.forms import Form

MAX_REVISION = 2**31 - 1


class CaseForm(Form):
    def replace_data(self, **values: Any) -> None:
        """Change what a bound form holds, as if these values had been sent."""
        self.data = {name: self.data[name] for name in self.data} | values


class RevisionForm(CaseForm):
    """Base for forms that carry the revision of the case that their writer had read."""

    seen = forms.IntegerField(
        min_value=0,
        max_value=MAX_REVISION,
        widget=forms.HiddenInput,
        error_messages={"required": "Reload the page."},
    )


class CannedChoice(NamedTuple):
    """A canned reply as one form would use it."""

    reply: CannedReply
    text: str
    status: Status | None


class CannedReplyChoiceForm(CaseForm):
    """Base for forms in which choosing a canned reply adds its text to `message`, and sets `status`.

    The page's script does that at once. Without it, this form does when it is sent.
    """

    def __init__(self, *args: Any, canned: Sequence[CannedReply], **options: Any) -> None:
        super().__init__(*args, **options)
        self._canned = canned
        if chosen := next(
            (each for each in self.canned if str(each.reply.pk) == self.data.get("canned")), None
        ):
            typed = self.data.get("message", "").rstrip()
            self.replace_data(
                canned="",
                message="\n\n".join(filter(None, [typed, chosen.text])),
                status=self.data.get("status") or chosen.status or "",
            )

    @cached_property
    def canned(self) -> list[CannedChoice]:
        statuses = {status.value: status for status in self.list_statuses()}
        return [CannedChoice(each, self.fill(each.text), statuses.get(each.status)) for each in self._canned]

    def list_statuses(self) -> Sequence[Status]:
        """Return the statuses that a canned reply may set here."""
        return ()

    def fill(self, text: str) -> str:
        """Return a canned reply's text as it goes into the message."""
        return text

    def get_typed_values(self) -> dict[str, Any]:
        """Return what was sent, as initial values for showing the form again without errors."""
        return {name: self.data.get(name, "") for name in self.fields}

    def clean(self) -> dict[str, Any]:
        if self.data.get("canned"):
            self.add_error(
                "message", "That canned reply has been deleted. Choose another, or write the reply."
            )
        return self.cleaned_data


class ReplyForm(CannedReplyChoiceForm, RevisionForm, AttachmentsForm):
    message = MessageField(label="Message")
    # Any status is valid here, so that if a colleague changed it first, the error says "stale".
    status = forms.ChoiceField(label="Status", choices=Status.choices, required=False)
    only_here = forms.BooleanField(label="Send only to this case's own reporter", required=False)

    def __init__(self, *args: Any, case: Case, has_duplicates: bool, **options: Any) -> None:
        self._case, self._has_duplicates = case, has_duplicates
        super().__init__(*args, auto_id="reply_%s", **options)
        self.fields["message"].widget.attrs |= {
            "data-key": "r",
            "rows": 3,
            "placeholder": "Write to the reporter",
        }
        self.fields["status"].widget.attrs["data-key"] = "s"
        self.set_status_choices(case)

    def list_statuses(self) -> Sequence[Status]:
        return TRANSITIONS[self._case.status]

    def fill(self, text: str) -> str:
        """Fill in the placeholders now, unless each merged case is to get its own values."""
        return text if self._has_duplicates else placeholders.fill(text, self._case)

    def set_status_choices(self, case: Case) -> None:
        is_new = case.status == Status.RECEIVED
        unchosen = (
            f"{ON_FIRST_REPLY.label} once you reply"
            if is_new
            else f"Keep as {Status(case.status).label.lower()}"
        )
        choices = [(status.value, status.label) for status in TRANSITIONS[case.status]]
        self.fields["status"].widget.choices = [("", unchosen), *choices]

    def values_not_to_repeat(self) -> list[Any]:
        """Return only the message, since after Back the chosen status is no longer offered."""
        return list(self.cleaned_data["message"].split())

    def clean(self) -> dict[str, Any]:
        super().clean()
        if not self.errors and not self.cleaned_data["message"] and not self.cleaned_data["status"]:
            self.add_error("message", "Write a message, or choose a new status.")
        return self.cleaned_data


class NoteForm(AttachmentsForm):
    text = MessageField("Write the note.", label="Note")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, auto_id="note_%s", **options)
        self.fields["text"].widget.attrs |= {"data-key": "p", "rows": 3}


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


class SubjectForm(RevisionForm):
    subject = forms.CharField(max_length=MAX_SUBJECT_LENGTH, error_messages={"required": "Enter a subject."})


class CategoryForm(RevisionForm):
    type = forms.ChoiceField(label="Category", choices=ReportType.choices)


class MergeForm(RevisionForm):
    may_repeat = True

    into = forms.CharField(
        label="Merge into case",
        help_text="Its reference, or a link to it. Neither reporter is told, or sees the other.",
        max_length=MAX_SEARCH_LENGTH,
        widget=forms.TextInput(attrs={"data-key": "m"}),
        error_messages={"required": "Enter the other case's reference."},
    )


class UnmergeForm(RevisionForm):
    """Makes a merged case stand alone again."""


class ViewingForm(RevisionForm):
    """Sent by the page's script, to say that the case is still open and to learn who else has it."""

    # The revision on the page, which is later than `seen` if a draft was begun on an earlier page.
    shown = forms.IntegerField(required=False)
    is_writing = forms.BooleanField(required=False)
    has_left = forms.BooleanField(required=False)
