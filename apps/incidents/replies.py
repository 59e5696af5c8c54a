"""One reply to every open case of an incident. Each reporter gets it in their own case, and sees no other."""

from dataclasses import dataclass
from typing import NamedTuple

from django.db import transaction

from apps.accounts.access import StaffCaller
from apps.cases import discretion
from apps.cases.actions import bulk
from apps.cases.actions.working import require_transition
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core import audit
from apps.core.hashing import keyed_hash
from apps.core.problems import Conflict
from apps.incidents import access, actions
from apps.incidents.models import Incident

_STALE = "The reply or one of the cases changed after the preview, so nothing was sent. Check it again."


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


def preview(staff: StaffCaller, incident: Incident, reply: Reply) -> Preview:
    cases = list(access.attached_cases(staff, incident))
    discretion.require_discreet_reply(reply.message, cases)
    deliveries, left_out = [], []
    for case in cases:
        if case.is_closed or (case.unverified and not reply.include_unverified):
            left_out.append(case)
        else:
            deliveries.append(Delivery(case, _move(staff, case, reply.status)))
    if not deliveries:
        raise Conflict("This incident has no open case to reply to.", code="no_cases")
    return Preview(reply, deliveries, left_out)


@transaction.atomic
def send(staff: StaffCaller, incident: Incident, reply: Reply, previewed: str) -> int:
    planned = preview(staff, actions.lock(staff, incident), reply)
    if planned.fingerprint != previewed:
        raise Conflict(_STALE, code="stale")
    moved = {case.pk: case.revision for case, status in planned.deliveries if status}
    kept = {case.pk: case.revision for case, status in planned.deliveries if not status}
    bulk.lock_all(moved | kept)
    skipped = bulk.reply(staff, kept, reply.message).skipped
    if moved:
        skipped |= bulk.close(staff, moved, Status(reply.status), reply.message).skipped
    if skipped:
        raise Conflict(_STALE, code="stale")
    audit.record(staff.actor, audit.Event.INCIDENT_CHANGED, incident.uuid, replied=len(planned.deliveries))
    return len(planned.deliveries)


def _move(staff: StaffCaller, case: Case, wanted: str) -> Status | None:
    if not wanted:
        return None
    try:
        require_transition(staff, case, Status(wanted))
    except Conflict:
        return None
    return Status(wanted)
