"""Every write to an incident. The audit entries name no tenant, so that no organisation's log shows them."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import anonymity, notifications
from apps.cases.actions import bulk
from apps.cases.models import Case
from apps.cases.states import Status
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, require_found
from apps.incidents import access
from apps.incidents.models import Alert, Incident, IncidentCase, Notice
from apps.incidents.replies import Reply, preview_reply

# A reply to all of an incident's cases is sent in one transaction.
MAX_CASES = 500


@transaction.atomic
def open_incident(staff: StaffCaller, **fields: Any) -> Incident:
    staff.require_permission(StaffPermission.WORK_CASES)
    incident = Incident.objects.create(**fields)
    audit.record(staff.actor, Event.INCIDENT_OPENED, incident.uuid)
    return incident


@transaction.atomic
def open_incident_for_alert(staff: StaffCaller, alert_uuid: UUID, **fields: Any) -> Incident:
    """Open an incident and dismiss the alert, or raise Conflict if the alert has an incident already."""
    staff.require_permission(StaffPermission.WORK_CASES)
    alert = require_found(Alert.objects.select_for_update().filter(pk=alert_uuid).first())
    if existing := access.find_incident_for(alert):
        raise Conflict(f"This alert already has the incident “{existing}”.", code="has_incident")
    alert.incident = open_incident(staff, **fields)
    alert.save(update_fields=["incident"])
    dismiss_alert(staff, alert_uuid)
    return alert.incident


@transaction.atomic
def update_incident(staff: StaffCaller, incident: Incident, **fields: Any) -> None:
    """Save the incident's fields, or raise Conflict if it has changed since it was read."""
    staff.require_permission(StaffPermission.WORK_CASES)
    unchanged = Incident.objects.filter(pk=incident.pk, revision=incident.revision)
    if not unchanged.update(**fields, revision=incident.revision + 1):
        raise Conflict("Someone has just changed this incident. Save again.", code="stale")
    audit.record(staff.actor, Event.INCIDENT_CHANGED, incident.uuid, change="edited")


@transaction.atomic
def set_closed(staff: StaffCaller, incident: Incident, closed: bool) -> None:
    """Close or reopen the incident. It cannot be closed while its notice is posted."""
    incident = lock_incident(staff, incident)
    if closed and incident.notices.filter(ended_at=None).exists():
        raise Conflict("Take its notice off the bot page first.", code="notice_posted")
    incident.closed_at = timezone.now() if closed else None
    incident.save(update_fields=["closed_at"])
    audit.record(staff.actor, Event.INCIDENT_CHANGED, incident.uuid, change=incident.status)


@transaction.atomic
def attach_cases(staff: StaffCaller, incident: Incident, cases: Collection[UUID]) -> int:
    """Attach the cases, moving them from any other incident, and return how many exist."""
    incident = lock_incident(staff, incident)
    known = list(Case.objects.filter(pk__in=cases).order_by("pk").values_list("pk", flat=True))
    if incident.case_links.exclude(case__in=known).count() + len(known) > MAX_CASES:
        raise Conflict(f"An incident holds at most {MAX_CASES} cases. Open a second one.", code="too_many")
    IncidentCase.objects.bulk_create(
        [IncidentCase(case_id=uuid, incident=incident) for uuid in known],
        update_conflicts=True,
        unique_fields=["case"],
        update_fields=["incident"],
    )
    audit.record(staff.actor, Event.INCIDENT_CHANGED, incident.uuid, attached=[str(uuid) for uuid in known])
    return len(known)


@transaction.atomic
def detach_cases(staff: StaffCaller, incident: Incident, cases: Collection[UUID]) -> int:
    """Detach the cases, and return how many were attached."""
    count, _ = lock_incident(staff, incident).case_links.filter(case__in=cases).delete()
    audit.record(staff.actor, Event.INCIDENT_CHANGED, incident.uuid, detached=[str(uuid) for uuid in cases])
    return count


@transaction.atomic
def post_notice(staff: StaffCaller, incident: Incident, text: str) -> None:
    """Publish a notice. The one that it replaces stays on the status page as an earlier notice."""
    staff.require_permission(StaffPermission.DECIDE)
    incident = lock_incident(staff, incident)
    if incident.closed_at:
        raise Conflict("Reopen the incident first.", code="closed")
    anonymity.require_anonymous_text(text, access.list_attached_cases(staff, incident), field="text")
    incident.notices.filter(ended_at=None).update(ended_at=timezone.now())
    incident.notices.create(text=text)
    audit.record(staff.actor, Event.NOTICE_CHANGED, incident.uuid, change="posted")


@transaction.atomic
def end_notice(staff: StaffCaller, incident: Incident, *, erase: bool) -> None:
    """Take the current notice down. With `erase`, also delete the incident's earlier notices."""
    staff.require_permission(StaffPermission.DECIDE)
    notices = lock_incident(staff, incident).notices
    notices.filter(ended_at=None).update(ended_at=timezone.now())
    if erase:
        notices.all().delete()
    audit.record(staff.actor, Event.NOTICE_CHANGED, incident.uuid, change="erased" if erase else "ended")


@transaction.atomic
def dismiss_alert(staff: StaffCaller, uuid: UUID) -> None:
    staff.require_permission(StaffPermission.WORK_CASES)
    if access.list_open_alerts().filter(pk=uuid).update(dismissed_at=timezone.now()):
        audit.record(staff.actor, Event.INCIDENT_CHANGED, uuid, change="alert dismissed")


def delete_expired() -> None:
    """Delete closed incidents, ended notices and dismissed alerts that are past their retention."""
    cutoff = timezone.now() - timedelta(days=settings.UCAP_CASE_RETENTION_DAYS)
    Incident.objects.filter(closed_at__lt=cutoff).delete()
    Notice.objects.filter(ended_at__lt=cutoff).delete()
    Alert.objects.filter(dismissed_at__lt=timezone.now() - timedelta(days=30)).delete()


def lock_incident(staff: StaffCaller, incident: Incident) -> Incident:
    """Check that the caller works on cases, then lock the incident's row and return it freshly read."""
    staff.require_permission(StaffPermission.WORK_CASES)
    return Incident.objects.select_for_update().get(pk=incident.pk)


_STALE_PREVIEW = (
    "The reply or one of the cases changed after the preview, so nothing was sent. Check it again."
)


@transaction.atomic
def send_reply(staff: StaffCaller, incident: Incident, reply: Reply, previewed: str) -> int:
    """Send the reply in every case of its preview, and return their number.

    `previewed` is the preview's fingerprint. If anything has changed since, nothing is sent.
    """
    planned = preview_reply(staff, lock_incident(staff, incident), reply)
    if planned.fingerprint != previewed:
        raise Conflict(_STALE_PREVIEW, code="stale")
    moved = {each.case.pk: each.case.revision for each in planned.deliveries if each.status}
    kept = {each.case.pk: each.case.revision for each in planned.deliveries if not each.status}
    bulk.lock_cases(moved | kept)
    already_mailed = [each.case for each in planned.deliveries if each.already_mailed]
    with notifications.mail_each_reporter_once(already_mailed):
        skipped = bulk.reply_to_cases(staff, kept, reply.message, to_merged=False).skipped
        if moved:
            skipped |= bulk.close_cases(
                staff, moved, Status(reply.status), reply.message, to_merged=False
            ).skipped
    if skipped:
        raise Conflict(_STALE_PREVIEW, code="stale")
    sent = incident.replies.create(author=staff.user, message=reply.message, status=reply.status)
    sent.cases.set([each.case for each in planned.deliveries])
    audit.record(staff.actor, audit.Event.INCIDENT_CHANGED, incident.uuid, replied=len(planned.deliveries))
    return len(planned.deliveries)
