"""Which members of staff have a case open at the moment."""

from datetime import timedelta

from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.models import Case, CaseViewer

# The page reports every ten seconds, but a browser lets a background tab do so only once a minute.
SHOWN_FOR = timedelta(seconds=90)


def record_viewer(staff: StaffCaller, case: Case, *, is_writing: bool = False) -> None:
    """Record that the caller has the case open now."""
    staff.require_permission(StaffPermission.WORK_CASES)
    CaseViewer.objects.bulk_create(
        [CaseViewer(case=case, user=staff.user, seen_at=timezone.now(), is_writing=is_writing)],
        update_conflicts=True,
        unique_fields=["case", "user"],
        update_fields=["seen_at", "is_writing"],
    )


def remove_viewer(staff: StaffCaller, case: Case) -> None:
    case.viewers.filter(user=staff.user).delete()


def list_other_viewers(staff: StaffCaller, case: Case) -> list[CaseViewer]:
    """Return the colleagues who have the case open, those who are writing first."""
    staff.require_permission(StaffPermission.READ)
    recent = case.viewers.filter(seen_at__gt=timezone.now() - SHOWN_FOR).exclude(user=staff.user)
    return list(recent.select_related("user").order_by("-is_writing", "user__email"))


def delete_departed_viewers() -> None:
    CaseViewer.objects.filter(seen_at__lte=timezone.now() - SHOWN_FOR).delete()
