"""Plans one reply to all of an incident's open cases. Each reporter gets it in their own case."""

from dataclasses import dataclass
from typing import NamedTuple

from apps.accounts.authentication import StaffCaller
from apps.cases import anonymity
from apps.cases.actions import require_transition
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
        """Return a hash that changes if the reply, or any case that would get it, changes."""
        recipients = [(each.case.pk, each.case.revision, each.status) for each in self.deliveries]
        return keyed_hash("preview", repr((self.reply, recipients)).encode()).hex()


def preview_reply(staff: StaffCaller, incident: Incident, reply: Reply) -> Preview:
    """Return which cases would get the reply, with their new statuses, and which are left out."""
    cases = list(access.list_attached_cases(staff, incident))
    anonymity.require_anonymous_reply(reply.message, cases)
    deliveries, left_out = [], []
    for case in cases:
        if case.is_closed or (case.unverified and not reply.include_unverified):
            left_out.append(case)
        else:
            deliveries.append(Delivery(case, _find_new_status(staff, case, reply.status)))
    if not deliveries:
        raise Conflict("This incident has no open case to reply to.", code="no_cases")
    return Preview(reply, deliveries, left_out)


def _find_new_status(staff: StaffCaller, case: Case, wanted: str) -> Status | None:
    """Return the wanted status if the case can move to it, or else None."""
    if not wanted:
        return None
    try:
        require_transition(staff, case, Status(wanted))
    except Conflict:
        return None
    return Status(wanted)
