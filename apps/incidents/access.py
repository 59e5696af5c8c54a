from datetime import timedelta
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.accounts.access import StaffCaller, StaffPermission
from apps.cases.access import cases_for_staff
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.core.problems import found
from apps.incidents.models import Alert, Incident, Notice

PAST_NOTICES_SHOWN_FOR = timedelta(days=30)
MAX_SUGGESTIONS = 100


def current_notices() -> QuerySet[Notice]:
    return Notice.objects.filter(ended_at=None).order_by("-posted_at")


def past_notices() -> QuerySet[Notice]:
    return Notice.objects.filter(ended_at__gt=timezone.now() - PAST_NOTICES_SHOWN_FOR).order_by("-posted_at")


def open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(dismissed_at=None).order_by("-until")


def incidents(staff: StaffCaller) -> QuerySet[Incident]:
    staff.require_permission(StaffPermission.READ)
    return Incident.objects.all()


def access_incident(staff: StaffCaller, uuid: UUID) -> Incident:
    return found(incidents(staff).filter(uuid=uuid).first())


def case_counts(shown: list[Incident]) -> dict[UUID, int]:
    counted = Incident.objects.filter(pk__in=[each.pk for each in shown]).annotate(cases=Count("attachments"))
    return dict(counted.values_list("pk", "cases"))


def listed_cases(staff: StaffCaller) -> QuerySet[Case]:
    cases = cases_for_staff(staff).select_related("tenant", "attachment__incident")
    return cases.prefetch_related("sites").order_by("created_at", "pk")


def attached_cases(staff: StaffCaller, incident: Incident) -> QuerySet[Case]:
    return listed_cases(staff).filter(attachment__incident=incident)


def suggested_cases(staff: StaffCaller, incident: Incident, touched: list[str]) -> list[Case]:
    """Open, unattached cases that cite its job, or came since it began from a site that it touched."""
    since = incident.since or incident.created_at - timedelta(days=1)
    likely = Q(created_at__gte=since)
    if incident.job:
        citing = CitedRecord.objects.filter(job=incident.job)
        citing = citing.filter(timestamp__gte=incident.since) if incident.since else citing
        citing = citing.filter(timestamp__lt=incident.until) if incident.until else citing
        likely &= Q(pk__in=CaseSite.objects.filter(site__in=touched).values("case"))
        likely |= Q(pk__in=citing.values("case"))
    return list(listed_cases(staff).filter(likely, closed_at=None, attachment=None)[:MAX_SUGGESTIONS])
