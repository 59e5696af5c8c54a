"""Changing canned replies and service levels."""

from collections.abc import Mapping

from django.db import transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import placeholders, service_levels
from apps.cases.actions.revisions import StaleRevision
from apps.cases.limits import MAX_CANNED_REPLIES
from apps.cases.models import CannedReply, ReportType, ServiceLevel
from apps.core import audit
from apps.core.audit import Event
from apps.core.database import locks
from apps.core.problems import Conflict, Invalid, require_found


@transaction.atomic
def save_canned_reply(
    staff: StaffCaller, canned: CannedReply | None, title: str, text: str, status: str = ""
) -> CannedReply:
    """Update `canned`, or create a reply if it is None. Titles must be unique."""
    staff.require_permission(StaffPermission.DECIDE)
    locks.lock_until_commit("canned-replies")
    existing = {each.pk: each for each in CannedReply.objects.defer("text")}
    if canned:
        if require_found(existing.pop(canned.pk, None)).revision != canned.revision:
            raise StaleRevision("Someone has just changed this reply. Save again.")
    elif len(existing) >= MAX_CANNED_REPLIES:
        raise Conflict(f"There can be at most {MAX_CANNED_REPLIES} canned replies. Delete one first.")
    if title.casefold() in {other.title.casefold() for other in existing.values()}:
        raise Invalid({"/title": "Choose a title that no other reply has."})
    if unknown := placeholders.find_unknown(text):
        raise Invalid({"/text": f"{unknown} is not a placeholder. Use {placeholders.describe()}."})
    was = {"title": canned.title} if canned and canned.title != title else {}
    canned = canned or CannedReply()
    canned.title, canned.text, canned.revision = title, text, canned.revision + 1
    canned.status = status
    canned.save()
    audit.record(staff.actor, Event.CANNED_REPLY_CHANGED, canned.uuid, title=title, was=was)
    return canned


@transaction.atomic
def delete_canned_reply(staff: StaffCaller, canned: CannedReply) -> None:
    staff.require_permission(StaffPermission.DECIDE)
    locks.lock_until_commit("canned-replies")
    audit.record(staff.actor, Event.CANNED_REPLY_CHANGED, canned.uuid, title=canned.title, deleted=True)
    canned.delete()


@transaction.atomic
def set_service_levels(staff: StaffCaller, changes: Mapping[ReportType, Mapping[str, int | None]]) -> None:
    """Change the targets named in `changes`. Open cases keep their deadlines."""
    staff.require_permission(StaffPermission.ADMINISTER)
    locks.lock_until_commit("service-levels")
    for type, hours in changes.items():
        old = ServiceLevel.objects.filter(type=type).values(*hours).first() or dict.fromkeys(hours)
        ServiceLevel.objects.update_or_create(type=type, defaults=hours)
        audit.record(staff.actor, Event.SERVICE_LEVEL_CHANGED, type, hours=dict(hours), was={"hours": old})
    targets = service_levels.get_targets()
    too_soon = {
        f"/{type}-resolution_hours": "Allow at least as long as for the first response."
        for type in changes
        if targets[type].resolution_hours < targets[type].first_response_hours
    }
    if too_soon:
        raise Invalid(too_soon)
