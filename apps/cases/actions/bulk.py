"""One step applied to many cases. Each case is changed as it would be alone, or skipped with a reason."""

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

# Maps each case's id to the revision that was previewed, or to None if there was no preview.
CaseRevisions = Mapping[UUID, int | None]


class BulkStep(models.TextChoices):
    ASSIGN = "assign"
    REPLY = "reply"
    CLOSE = "close"


class BulkOutcome(NamedTuple):
    """The cases that were changed, and the reason why each of the others was skipped."""

    done: list[Case]
    skipped: dict[UUID, Problem]


@transaction.atomic
def assign_cases(
    staff: StaffCaller, revisions: CaseRevisions, assignee: User | None, note: str = ""
) -> BulkOutcome:
    """Assign the cases, and send the assignee one mail that lists them all."""
    outcome = _apply_to_each(
        staff,
        revisions,
        lambda case, seen: assignment.assign_case(staff, case, assignee, note, seen=seen, notify=False),
    )
    if outcome.done and assignee and assignee != staff.user:
        notifications.notify_staff_member(
            assignee, "staff_handed_over", cases=outcome.done, giver=staff.user.email
        )
    return outcome


def reply_to_cases(staff: StaffCaller, revisions: CaseRevisions, message: str) -> BulkOutcome:
    """Send the same reply in each case. It may not name any of the reporters."""
    _require_anonymous(message, revisions)
    return _apply_to_each(
        staff, revisions, lambda case, seen: staff_actions.reply_to_case(staff, case, message, seen=seen)
    )


def close_cases(staff: StaffCaller, revisions: CaseRevisions, status: Status, message: str) -> BulkOutcome:
    """Move each case to `status`, with the same message. It may not name any of the reporters."""
    _require_anonymous(message, revisions)
    return _apply_to_each(
        staff,
        revisions,
        lambda case, seen: staff_actions.change_status(staff, case, status, message, seen=seen),
    )


def lock_cases(uuids: Collection[UUID]) -> dict[UUID, Case]:
    """Lock the cases until the transaction ends, and return them by id.

    Call this before sending any mail. A single reply locks its case and then the reporter's mail quota, so
    the opposite order could deadlock.
    """
    # Two steps at once could take those quotas in opposite orders, and deadlock.
    locks.lock_until_commit("bulk-cases")
    cases = Case.objects.select_for_update().filter(pk__in=uuids).only("type").order_by("pk")
    return {case.pk: case for case in cases}


def _require_anonymous(message: str, revisions: CaseRevisions) -> None:
    cases = Case.objects.filter(pk__in=revisions).only("tenant", "complainant")
    anonymity.require_anonymous_reply(message, cases.prefetch_related("tenant", "sites"))


@transaction.atomic
@notifications.mail_each_reporter_once()
def _apply_to_each(
    staff: StaffCaller, revisions: CaseRevisions, act: Callable[[Case, int | None], object]
) -> BulkOutcome:
    staff.require_permission(StaffPermission.WORK_CASES)
    cases = lock_cases(revisions)
    outcome = BulkOutcome([], {})
    for uuid, seen in revisions.items():
        if uuid not in cases:
            outcome.skipped[uuid] = NotFound("There is no such case.")
            continue
        try:
            act(cases[uuid], seen)
        except Conflict as conflict:
            outcome.skipped[uuid] = conflict
        else:
            outcome.done.append(cases[uuid])
    return outcome
