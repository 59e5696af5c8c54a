"""One step on many cases. Each is changed as it would be alone, or passed over with the reason."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple
from uuid import UUID

from django.db import models, transaction

from apps.accounts.access import StaffCaller, StaffPermission
from apps.accounts.models import User
from apps.cases import discretion, notices
from apps.cases.actions import assigning, working
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core.database import locks
from apps.core.problems import Conflict, NotFound, Problem

# Each case, with the revision that was previewed, if one was.
Chosen = Mapping[UUID, int | None]


class Step(models.TextChoices):
    ASSIGN = "assign"
    REPLY = "reply"
    CLOSE = "close"


class Outcome(NamedTuple):
    done: list[Case]
    skipped: dict[UUID, Problem]


@transaction.atomic
def assign(staff: StaffCaller, chosen: Chosen, assignee: User | None, note: str = "") -> Outcome:
    outcome = _each(
        staff,
        chosen,
        lambda case, seen: assigning.assign(staff, case, assignee, note, seen=seen, announce=False),
    )
    if outcome.done and assignee and assignee != staff.user:
        notices.tell_colleague(assignee, "staff_handed_over", cases=outcome.done, giver=staff.user.email)
    return outcome


def reply(staff: StaffCaller, chosen: Chosen, message: str) -> Outcome:
    _require_anonymous(message, chosen)
    return _each(staff, chosen, lambda case, seen: working.reply(staff, case, message, seen=seen))


def close(staff: StaffCaller, chosen: Chosen, status: Status, message: str) -> Outcome:
    _require_anonymous(message, chosen)
    return _each(
        staff, chosen, lambda case, seen: working.change_status(staff, case, status, message, seen=seen)
    )


def lock_all(uuids: Collection[UUID]) -> dict[UUID, Case]:
    """Before the first mail: a lone reply holds its case while it waits for the reporter's mail quota."""
    # Two steps at once could take those quotas in opposite orders, and deadlock.
    locks.lock_until_commit("bulk-cases")
    cases = Case.objects.select_for_update().filter(pk__in=uuids).only("type").order_by("pk")
    return {case.pk: case for case in cases}


def _require_anonymous(message: str, chosen: Chosen) -> None:
    cases = Case.objects.filter(pk__in=chosen).only("tenant", "complainant")
    discretion.require_discreet_reply(message, cases.prefetch_related("tenant", "sites"))


@transaction.atomic
def _each(staff: StaffCaller, chosen: Chosen, act: Callable[[Case, int | None], object]) -> Outcome:
    staff.require_permission(StaffPermission.WORK_CASES)
    cases = lock_all(chosen)
    outcome = Outcome([], {})
    for uuid, seen in chosen.items():
        if uuid not in cases:
            outcome.skipped[uuid] = NotFound("There is no such case.")
            continue
        try:
            act(cases[uuid], seen)
        except Conflict as refusal:
            outcome.skipped[uuid] = refusal
        else:
            outcome.done.append(cases[uuid])
    return outcome
