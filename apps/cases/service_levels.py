"""Response and resolution targets by report type, and the deadlines that they give a case.

A case keeps the targets that applied when it was opened. These functions do not save the case.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.conf import settings

from apps.cases.models import Case, Milestone, ReportType, ServiceLevel

# One working day's warning.
DUE_SOON = timedelta(hours=24)
MAX_TARGET_HOURS = 8760


class Target(NamedTuple):
    first_response_hours: int
    resolution_hours: int


def get_default_target() -> Target:
    return Target(settings.UCAP_FIRST_RESPONSE_HOURS, settings.UCAP_RESOLUTION_HOURS)


def get_targets() -> dict[ReportType, Target]:
    """Return each report type's targets: an administrator's where set, or else the settings'."""
    default, chosen = get_default_target(), ServiceLevel.objects.in_bulk()
    levels = {type: chosen.get(type) or ServiceLevel() for type in ReportType}
    return {
        type: Target(
            level.first_response_hours or default.first_response_hours,
            level.resolution_hours or default.resolution_hours,
        )
        for type, level in levels.items()
    }


def set_deadlines(case: Case, now: datetime, *, response_owed: bool = True) -> None:
    """Set the deadlines of a case that is new, appealed or reopened."""
    target = get_targets()[ReportType(case.type)]
    case.closed_at = None
    case.respond_by = now + timedelta(hours=target.first_response_hours) if response_owed else None
    case.resolve_by = now + timedelta(hours=target.resolution_hours)
    update_due_time(case, now)


def record_response(case: Case, now: datetime) -> None:
    """Record that staff have responded, if the case was waiting for that."""
    if case.respond_by:
        record_milestone(case, Milestone.Stage.RESPONDED, now, late=now > case.respond_by)
        case.respond_by = None
        if case.due_at != case.resolve_by:
            update_due_time(case, now)


def record_closure(case: Case, now: datetime) -> None:
    """Record that the case is closed, and cancel its reminders."""
    record_response(case, now)
    record_milestone(case, Milestone.Stage.CLOSED, now, late=now > case.resolve_by)
    case.closed_at, case.remind_at = now, None


def record_milestone(case: Case, stage: Milestone.Stage, now: datetime, *, late: bool = False) -> None:
    """Store when the case reached `stage`, unless it has reached it before."""
    minutes = max(0, (now - case.created_at) // timedelta(minutes=1))
    milestone = Milestone(case=case, stage=stage, day=now.date(), type=case.type, minutes=minutes, late=late)
    Milestone.objects.bulk_create([milestone], ignore_conflicts=True)


def update_due_time(case: Case, now: datetime) -> None:
    """Set `due_at` and the next reminder from the deadlines. A merged case's main case has its reminders."""
    case.due_at = min(case.respond_by or case.resolve_by, case.resolve_by)
    if case.merged_into_id or case.closed_at:
        case.remind_at = None
        return
    # A short target gets its warning when half of it is left.
    case.remind_at = case.due_at - min(DUE_SOON, max(case.due_at - now, timedelta()) / 2)
