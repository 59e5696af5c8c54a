"""Reads of transparency reports. Staff can read any period, and anyone a published one."""

from collections import Counter
from datetime import date
from uuid import UUID

from django.db.models import QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.transparency import totals
from apps.transparency.models import PublishedReport
from apps.transparency.reports import Report


def build_report(staff: StaffCaller, first_day: date, last_day: date) -> Report:
    staff.require_permission(StaffPermission.READ)
    summed = totals.sum_period(first_day, last_day)
    return Report(first_day, last_day, summed, totals.find_first_day_of_requests())


def list_published_reports() -> QuerySet[PublishedReport]:
    return PublishedReport.objects.defer("totals").order_by("-last_day", "first_day")


def get_published_report(uuid: UUID) -> tuple[PublishedReport, Report]:
    published = require_found(PublishedReport.objects.filter(pk=uuid).first())
    summed = Counter({(measure, kind, detail): count for measure, kind, detail, count in published.totals})
    return published, Report(published.first_day, published.last_day, summed, published.requests_since)
