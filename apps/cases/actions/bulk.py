"""One step applied to many cases. Each case is changed as it would be alone, or skipped with a reason."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple
from uuid import UUID

from django.db import models, transaction
from django.db.models import Q

from apps.accounts.authentication import StaffCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.cases import anonymity, notifications
from apps.cases.actions import assignment
from apps.cases.actions import staff as staff_actions
from apps.cases.actions.revisions import StaleRevision, lock_for_many_cases
from apps.cases.models import Case
from apps.cases.states import Status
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
        lambda case: assignment.assign_case(staff, case, assignee, note, notify=False),
    )
    if outcome.done and assignee and assignee != staff.user:
        notifications.notify_staff_member(
            assignee, "staff_handed_over", cases=outcome.done, giver=staff.user.email
        )
    return outcome


def reply_to_cases(
    staff: StaffCaller, revisions: CaseRevisions, message: str, *, to_merged: bool = True
) -> BulkOutcome:
    """Send the same reply in each case. It may not name any of the reporters."""
    _require_anonymous(message, revisions)
    return _apply_to_each(
        staff,
        revisions,
        lambda case: staff_actions.reply_to_case(staff, case, message, to_merged=to_merged),
        reaches_merged=to_merged,
    )


def close_cases(
    staff: StaffCaller, revisions: CaseRevisions, status: Status, message: str, *, to_merged: bool = True
) -> BulkOutcome:
    """Move each case to `status`, with the same message. It may not name any of the reporters."""
    _require_anonymous(message, revisions)
    return _apply_to_each(
        staff,
        revisions,
        lambda case: staff_actions.change_status(staff, case, status, message, to_merged=to_merged),
        reaches_merged=to_merged,
    )


def lock_cases(uuids: Collection[UUID]) -> dict[UUID, Case]:
    """Lock the cases until the transaction ends, and return them by id.

    Call this before sending any mail. A single reply locks its case and then the reporter's mail quota, so
    the opposite order could deadlock.
    """
    lock_for_many_cases()
    cases = (
        Case.objects.select_for_update()
        .filter(pk__in=uuids)
        .only("type", "revision", "merged_into")
        .order_by("pk")
    )
    return {case.pk: case for case in cases}


def _require_anonymous(message: str, revisions: CaseRevisions) -> None:
    cases = Case.objects.filter(Q(pk__in=revisions) | Q(merged_into__in=revisions)).only(
        "tenant", "complainant"
    )
    anonymity.require_anonymous_reply(message, cases.prefetch_related("tenant", "sites"))


@transaction.atomic
@notifications.mail_each_reporter_once()
def _apply_to_each(
    staff: StaffCaller,
    revisions: CaseRevisions,
    act: Callable[[Case], object],
    *,
    reaches_merged: bool = False,
) -> BulkOutcome:
    """Call `act` for each case that is as it was previewed.

    If `act` itself reaches merged cases, one whose main case is also in the step shares that case's outcome.
    """
    staff.require_permission(StaffPermission.WORK_CASES)
    cases = lock_cases(revisions)
    outcome = BulkOutcome([], {})
    following = {
        case: case.merged_into_id
        for case in cases.values()
        if reaches_merged and case.merged_into_id in cases
    }
    for uuid, seen in revisions.items():
        if not (case := cases.get(uuid)):
            outcome.skipped[uuid] = NotFound("There is no such case.")
        elif case in following:
            continue
        # This is the revision from before the step, which may itself have added to a merged case.
        elif seen not in (None, case.revision):
            outcome.skipped[uuid] = StaleRevision()
        else:
            try:
                act(case)
            except Conflict as conflict:
                outcome.skipped[uuid] = conflict
            else:
                outcome.done.append(case)
    for case, main_id in following.items():
        if main_id and (problem := outcome.skipped.get(main_id)):
            outcome.skipped[case.pk] = problem
        else:
            outcome.done.append(case)
    return outcome
