"""Reports request ids that a crawler has used for more than one request."""

from collections.abc import Iterable
from uuid import UUID

from django.db import transaction

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.database import locks
from apps.core.http.urls import absolute_url
from apps.records.models import ReusedId


@transaction.atomic
def report_reused_ids(uses: Iterable[tuple[UUID, str]]) -> None:
    """Store the ids that are not yet known to be reused, and alert staff.

    Each use is an id and the name of the crawler class that sent it again.
    """
    classes = dict(uses)
    # Two workers can find the same id, and only one is to alert staff.
    locks.lock_until_commit("reused-ids")
    known = set(ReusedId.objects.filter(uuid__in=classes).values_list("uuid", flat=True))
    if new := [
        ReusedId(uuid=uuid, crawler_class=name) for uuid, name in classes.items() if uuid not in known
    ]:
        ReusedId.objects.bulk_create(new, ignore_conflicts=True)
        audit.record(audit.SYSTEM, audit.Event.REQUEST_ID_REUSED, new[0].uuid, ids=len(new))
        notify_staff(StaffPermission.WORK_CASES, "staff_reused_id", count=len(new), reused=new[:10])
        announce_to_staff(
            StaffEventType.ID_REUSED, new[0].uuid, absolute_url("staff:reused_ids"), ids=len(new)
        )
