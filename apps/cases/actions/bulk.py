"""One step on many cases. Each is changed as it would be alone, or passed over with the reason."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple
from uuid import UUID

from django.db import models, transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.cases import anonymity, notifications
from apps.cases.actions import assignment
from apps.cases.actions import staff as staff_actions
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core.database import locks
from apps.core.problems import Conflict, NotFound, Problem

# Each case, with the revision that was previewed, if one was.
CaseRevisions = Mapping[UUID, int | None]


class BulkStep(models.TextChoices):
    ASSIGN = "assign"
    REPLY = "reply"
    CLOSE = "close"


class BulkOutcome(NamedTuple):
    done: list[Case]
    skipped: dict[UUID, Problem]


@transaction.atomic
def assign_cases(
    staff: StaffCaller, chosen: CaseRevisions, assignee: User | None, note: str = ""
) -> BulkOutcome:
    outcome = _each(
        staff,
        chosen,
        lambda case, seen: assignment.assign_case(staff, case, assignee, note, seen=seen, announce=False),
    )
    if outcome.done and assignee and assignee != staff.user:
        notifications.notify_staff_member(
            assignee, "staff_handed_over", cases=outcome.done, giver=staff.user.email
        )
    return outcome


def reply_to_cases(staff: StaffCaller, chosen: CaseRevisions, message: str) -> BulkOutcome:
    _require_anonymous(message, chosen)
    return _each(
        staff, chosen, lambda case, seen: staff_actions.reply_to_case(staff, case, message, seen=seen)
    )


def close_cases(staff: StaffCaller, chosen: CaseRevisions, status: Status, message: str) -> BulkOutcome:
    _require_anonymous(message, chosen)
    return _each(
        staff, chosen, lambda case, seen: staff_actions.change_status(staff, case, status, message, seen=seen)
    )


def lock_cases(uuids: Collection[UUID]) -> dict[UUID, Case]:
    """Before the first mail: a lone reply holds its case while it waits for the reporter's mail quota."""
    # Two steps at once could take those quotas in opposite orders, and deadlock.
    locks.lock_until_commit("bulk-cases")
    cases = Case.objects.select_for_update().filter(pk__in=uuids).only("type").order_by("pk")
    return {case.pk: case for case in cases}


def _require_anonymous(message: str, chosen: CaseRevisions) -> None:
    cases = Case.objects.filter(pk__in=chosen).only("tenant", "complainant")
    anonymity.require_anonymous_reply(message, cases.prefetch_related("tenant", "sites"))


@transaction.atomic
def _each(
    staff: StaffCaller, chosen: CaseRevisions, act: Callable[[Case, int | None], object]
) -> BulkOutcome:
    staff.require_permission(StaffPermission.WORK_CASES)
    cases = lock_cases(chosen)
    outcome = BulkOutcome([], {})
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
