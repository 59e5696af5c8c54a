"""Creates alerts for a spike of reports, and for breaches of exclusions."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Count, Max, Min, QuerySet
from django.utils import timezone

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.cases.models import Case, CitedRecord
from apps.core.http.urls import absolute_url
from apps.exclusions.models import Breach
from apps.incidents.access import find_incident_for
from apps.incidents.models import Alert

WINDOW = timedelta(hours=1)
BASELINE_PERIOD = timedelta(days=7)
# Reporters are counted, not reports, so that many reports from one site are not a spike.
MIN_REPORTERS = 5
TIMES_USUAL = 3
# A breach's time is taken before its transaction commits.
BREACH_VISIBLE_AFTER = timedelta(seconds=5)


@transaction.atomic
def create_spike_alert() -> None:
    """Create an alert and mail staff, if unusually many organisations wrote in the last hour."""
    now = timezone.now()
    since = now - WINDOW
    if Alert.objects.filter(kind=Alert.Kind.SPIKE, until__gt=since).exists():
        return
    recent = _list_verified_cases().filter(created_at__gte=since)
    reporters = recent.values("tenant").distinct().count()
    if reporters < MIN_REPORTERS or reporters < TIMES_USUAL * _average_cases_per_window(since):
        return
    jobs = CitedRecord.objects.filter(case__in=recent).exclude(job="").values_list("job")
    most_cited = jobs.annotate(cases=Count("case", distinct=True)).order_by("-cases", "job").first()
    alert = Alert.objects.create(
        kind=Alert.Kind.SPIKE,
        count=reporters,
        job=most_cited[0] if most_cited else "",
        since=since,
        until=now,
    )
    notify_staff(StaffPermission.WORK_CASES, "staff_spike", alert=alert, incident=find_incident_for(alert))
    job = {"job": alert.job} if alert.job else {}
    announce_to_staff(
        StaffEventType.SPIKE, alert.uuid, absolute_url("staff:incidents"), reporters=reporters, **job
    )


@transaction.atomic
def create_breach_alert() -> None:
    """Create an alert for new breaches, or add them to the one that is still open.

    It sends no mail, because staff were mailed when each breach was found.
    """
    now = timezone.now()
    last = Alert.objects.select_for_update().filter(kind=Alert.Kind.BREACH).order_by("until").last()
    new = Breach.objects.filter(
        found_at__gt=last.until if last else now - BASELINE_PERIOD, found_at__lt=now - BREACH_VISIBLE_AFTER
    ).aggregate(count=Count("pk"), since=Min("timestamp"), until=Max("found_at"))
    if not new["count"]:
        return
    if last and not last.dismissed_at:
        last.count, last.until = last.count + new["count"], new["until"]
        last.save(update_fields=["count", "until"])
    else:
        Alert.objects.create(kind=Alert.Kind.BREACH, **new)


def _list_verified_cases() -> QuerySet[Case]:
    """Return the cases that count towards a spike. Anyone can send complaints, under any addresses."""
    return Case.objects.filter(tenant__isnull=False)


def _average_cases_per_window(before: datetime) -> float:
    """Return the average number of cases in one `WINDOW`, over the preceding week."""
    earlier = _list_verified_cases().filter(created_at__gte=before - BASELINE_PERIOD, created_at__lt=before)
    return earlier.count() * (WINDOW / BASELINE_PERIOD)
