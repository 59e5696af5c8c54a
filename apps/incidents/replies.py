"""Plans one reply to all of an incident's open cases. Each reporter gets it in their own case."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.db import models

from apps.accounts.authentication import StaffCaller
from apps.cases import anonymity
from apps.cases.actions import require_transition
from apps.cases.models import Activity, Case
from apps.cases.states import ON_FIRST_REPLY, Status
from apps.core.hashing import keyed_hash
from apps.core.problems import Conflict
from apps.incidents import access
from apps.incidents.models import Incident


class LeftOut(models.TextChoices):
    """The reasons for which a case does not get a reply."""

    CLOSED = "closed", "closed"
    UNVERIFIED = "unverified", "unverified"
    ANSWERED = "answered", "already answered from this incident"
    SAME_WORDS = "same_words", "already sent these words"


class Delivery(NamedTuple):
    case: Case
    # None where the case only gets the reply.
    status: Status | None
    # The last thing that staff wrote to the reporter in this case.
    last_reply: Activity | None
    # Whether the reporter was mailed these words about another case, since opening this one.
    already_mailed: bool

    @property
    def status_afterwards(self) -> str:
        return self.status or (ON_FIRST_REPLY if self.case.status == Status.RECEIVED else self.case.status)


@dataclass(frozen=True)
class Reply:
    message: str
    status: str
    include_unverified: bool
    include_answered: bool = False


@dataclass(frozen=True)
class Preview:
    reply: Reply
    deliveries: list[Delivery]
    left_out: list[tuple[LeftOut, list[Case]]]

    @property
    def fingerprint(self) -> str:
        """Return a hash that changes if the reply, or any case that would get it, changes."""
        recipients = [(each.case.pk, each.case.revision, each.status) for each in self.deliveries]
        return keyed_hash("preview", repr((self.reply, recipients)).encode()).hex()


class _EarlierReplies:
    """Who has had which of an incident's replies, compared with a new message."""

    def __init__(self, incident: Incident, message: str) -> None:
        cases = Case.objects.only("tenant", "complainant")
        self.answered: set[UUID] = set()
        self.had_same_words: set[UUID] = set()
        self._last_mailed: dict[str, datetime] = {}
        for sent in incident.replies.order_by("sent_at").prefetch_related(models.Prefetch("cases", cases)):
            is_same = _normalise(sent.message) == _normalise(message)
            for case in sent.cases.all():
                self.answered.add(case.pk)
                if is_same:
                    self.had_same_words.add(case.pk)
                    self._last_mailed[anonymity.identify_reporter(case)] = sent.sent_at

    def was_mailed(self, case: Case) -> bool:
        mailed_at = self._last_mailed.get(anonymity.identify_reporter(case))
        return mailed_at is not None and case.created_at < mailed_at


def preview_reply(staff: StaffCaller, incident: Incident, reply: Reply) -> Preview:
    """Return which cases would get the reply, with their new statuses, and which are left out."""
    cases = list(access.list_cases_to_answer(staff, incident))
    # Even with one reporter: the incident keeps the text, and may gain others.
    anonymity.require_anonymous_text(reply.message, cases, field="message")
    earlier, last_replies = _EarlierReplies(incident, reply.message), access.get_last_replies(staff, cases)
    deliveries, left_out = [], defaultdict(list)
    for case in cases:
        if reason := _find_reason_to_leave_out(case, reply, earlier):
            left_out[reason].append(case)
        else:
            status = _find_new_status(staff, case, reply.status)
            deliveries.append(Delivery(case, status, last_replies.get(case.pk), earlier.was_mailed(case)))
    if deliveries:
        return Preview(reply, deliveries, list(left_out.items()))
    if LeftOut.UNVERIFIED in left_out:
        raise Conflict(
            "No case would get this, as unverified ones are left out. "
            "To include them, choose to send it to complainants who have not proved their site.",
            code="no_cases",
        )
    if LeftOut.ANSWERED in left_out:
        raise Conflict(
            "The open cases have already had a reply from this incident, so nothing was sent. "
            "If you have news for them, choose to send it to them too.",
            code="already_answered",
        )
    if LeftOut.SAME_WORDS in left_out:
        raise Conflict("The open cases have already had these words.", code="already_answered")
    raise Conflict("This incident has no open case to reply to.", code="no_cases")


def _find_reason_to_leave_out(case: Case, reply: Reply, earlier: _EarlierReplies) -> LeftOut | None:
    if case.is_closed:
        return LeftOut.CLOSED
    if case.unverified and not reply.include_unverified:
        return LeftOut.UNVERIFIED
    if case.pk in earlier.had_same_words:
        return LeftOut.SAME_WORDS
    if case.pk in earlier.answered and not reply.include_answered:
        return LeftOut.ANSWERED
    return None


def _find_new_status(staff: StaffCaller, case: Case, wanted: str) -> Status | None:
    """Return the wanted status if the case can move to it, or else None."""
    if not wanted:
        return None
    try:
        require_transition(staff, case, Status(wanted))
    except Conflict:
        return None
    return Status(wanted)


def _normalise(message: str) -> list[str]:
    return message.casefold().split()
