"""Publishing and withdrawing transparency reports."""

from datetime import date
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, require_found
from apps.transparency import access
from apps.transparency.models import PublishedReport


@transaction.atomic
def publish_report(staff: StaffCaller, first_day: date, last_day: date) -> PublishedReport:
    """Publish the period's present totals, in place of any that were published for it before."""
    staff.require_permission(StaffPermission.DECIDE)
    if last_day >= timezone.now().date():
        raise Conflict("Choose a period that has ended. Days are in UTC.", code="period_not_over")
    report = access.build_report(staff, first_day, last_day)
    fields = {
        "totals": [[*key, count] for key, count in report.totals.items()],
        "requests_since": report.requests_since,
        "published_at": timezone.now(),
    }
    published, _ = PublishedReport.objects.update_or_create(fields, first_day=first_day, last_day=last_day)
    _audit(staff, published, "published")
    return published


@transaction.atomic
def withdraw_report(staff: StaffCaller, uuid: UUID) -> None:
    staff.require_permission(StaffPermission.DECIDE)
    published = require_found(PublishedReport.objects.select_for_update().filter(pk=uuid).first())
    _audit(staff, published, "withdrawn")
    published.delete()


def _audit(staff: StaffCaller, published: PublishedReport, change: str) -> None:
    period = f"{published.first_day} to {published.last_day}"
    audit.record(staff.actor, Event.TRANSPARENCY_REPORT_CHANGED, published.uuid, change=change, period=period)
