"""One reply to every open case of an incident. Each reporter gets it in their own case, and sees no other."""

from dataclasses import dataclass
from typing import NamedTuple

from apps.accounts.authentication import StaffCaller
from apps.cases import anonymity
from apps.cases.actions.staff import require_transition
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core.hashing import keyed_hash
from apps.core.problems import Conflict
from apps.incidents import access
from apps.incidents.models import Incident


class Delivery(NamedTuple):
    case: Case
    # None where the case keeps its status.
    status: Status | None


@dataclass(frozen=True)
class Reply:
    message: str
    status: str
    include_unverified: bool


@dataclass(frozen=True)
class Preview:
    reply: Reply
    deliveries: list[Delivery]
    left_out: list[Case]

    @property
    def fingerprint(self) -> str:
        """Changes with the words, and with any case that they would reach."""
        reached = [(each.case.pk, each.case.revision, each.status) for each in self.deliveries]
        return keyed_hash("preview", repr((self.reply, reached)).encode()).hex()


def preview_reply(staff: StaffCaller, incident: Incident, reply: Reply) -> Preview:
    cases = list(access.list_attached_cases(staff, incident))
    anonymity.require_anonymous_reply(reply.message, cases)
    deliveries, left_out = [], []
    for case in cases:
        if case.is_closed or (case.unverified and not reply.include_unverified):
            left_out.append(case)
        else:
            deliveries.append(Delivery(case, _move(staff, case, reply.status)))
    if not deliveries:
        raise Conflict("This incident has no open case to reply to.", code="no_cases")
    return Preview(reply, deliveries, left_out)


def _move(staff: StaffCaller, case: Case, wanted: str) -> Status | None:
    if not wanted:
        return None
    try:
        require_transition(staff, case, Status(wanted))
    except Conflict:
        return None
    return Status(wanted)
