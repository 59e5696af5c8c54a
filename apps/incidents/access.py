from datetime import timedelta
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.access import list_cases_for_staff
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.cases.models.cases import OPEN
from apps.core.problems import require_found
from apps.incidents.models import Alert, Incident, Notice

PAST_NOTICES_SHOWN_FOR = timedelta(days=30)
MAX_SUGGESTIONS = 100


def list_current_notices() -> QuerySet[Notice]:
    return Notice.objects.filter(ended_at=None).order_by("-posted_at")


def list_past_notices() -> QuerySet[Notice]:
    return Notice.objects.filter(ended_at__gt=timezone.now() - PAST_NOTICES_SHOWN_FOR).order_by("-posted_at")


def list_open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(dismissed_at=None).order_by("-until")


def list_incidents(staff: StaffCaller) -> QuerySet[Incident]:
    staff.require_permission(StaffPermission.READ)
    return Incident.objects.all()


def get_incident(staff: StaffCaller, uuid: UUID) -> Incident:
    return require_found(list_incidents(staff).filter(uuid=uuid).first())


def count_attached_cases(shown: list[Incident]) -> dict[UUID, int]:
    counted = Incident.objects.filter(pk__in=[each.pk for each in shown]).annotate(cases=Count("attachments"))
    return dict(counted.values_list("pk", "cases"))


def list_cases(staff: StaffCaller) -> QuerySet[Case]:
    cases = list_cases_for_staff(staff).select_related("tenant", "attachment__incident")
    cases = cases.defer(
        "report_message", "evidence", "request_uuids", "message", "attachment__incident__summary"
    )
    return cases.prefetch_related("sites").order_by("created_at", "pk")


def list_attached_cases(staff: StaffCaller, incident: Incident) -> QuerySet[Case]:
    return list_cases(staff).filter(attachment__incident=incident)


def list_suggested_cases(staff: StaffCaller, incident: Incident, touched: list[str]) -> list[Case]:
    """Open, unattached cases that cite its job, or came since it began from a site that it touched."""
    since = incident.since or incident.created_at - timedelta(days=1)
    recent = Q(created_at__gte=since)
    signs = [recent]
    if incident.job:
        citing = CitedRecord.objects.filter(job=incident.job)
        citing = citing.filter(timestamp__gte=incident.since) if incident.since else citing
        citing = citing.filter(timestamp__lt=incident.until) if incident.until else citing
        at_its_sites = Q(pk__in=CaseSite.objects.filter(site__in=touched).values("case"))
        signs = [Q(pk__in=citing.values("case")), recent & at_its_sites]
    # Each sign apart, and in the order of the open cases' index: otherwise every closed case is read.
    waiting = list_cases_for_staff(staff).filter(OPEN, attachment=None).order_by("due_at")
    likely = [
        uuid for sign in signs for uuid in waiting.filter(sign).values_list("pk", flat=True)[:MAX_SUGGESTIONS]
    ]
    return list(list_cases(staff).filter(pk__in=likely[:MAX_SUGGESTIONS]))
