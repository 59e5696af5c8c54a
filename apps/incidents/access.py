"""Reads of incidents and their cases, alerts and public notices."""

from datetime import timedelta
from uuid import UUID

from django.db.models import Count, Max, Prefetch, Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.access import list_cases_for_staff
from apps.cases.models import OPEN, Activity, Case, CaseSite, CitedRecord
from apps.core.problems import Invalid, require_found
from apps.incidents.models import Alert, Incident, Notice, SentReply

PAST_NOTICES_SHOWN_FOR = timedelta(days=30)
MAX_SUGGESTIONS = 100


def list_current_notices() -> QuerySet[Notice]:
    return Notice.objects.filter(ended_at=None).order_by("-posted_at")


def list_past_notices() -> QuerySet[Notice]:
    """Return the notices that ended recently enough to stay on the status page."""
    return Notice.objects.filter(ended_at__gt=timezone.now() - PAST_NOTICES_SHOWN_FOR).order_by("-posted_at")


def list_open_alerts() -> QuerySet[Alert]:
    return Alert.objects.filter(dismissed_at=None).order_by("-until")


def find_incident_for(alert: Alert) -> Incident | None:
    """Return the incident that was opened for an alert, or an open one with a spike's job or cases."""
    if alert.incident or alert.kind != Alert.Kind.SPIKE:
        return alert.incident
    still_open = Incident.objects.filter(closed_at=None).order_by("-created_at")
    with_job = still_open.filter(job=alert.job).first() if alert.job else None
    return with_job or (
        still_open.filter(case_links__case__created_at__range=(alert.since, alert.until))
        .annotate(cases=Count("case_links"))
        .order_by("-cases", "-created_at")
        .first()
    )


def list_incidents(staff: StaffCaller) -> QuerySet[Incident]:
    staff.require_permission(StaffPermission.READ)
    return Incident.objects.all()


def get_incident(staff: StaffCaller, uuid: UUID) -> Incident:
    return require_found(list_incidents(staff).filter(uuid=uuid).first())


def require_incident(uuid: UUID) -> None:
    """Raise Invalid unless the incident exists. Creating a block calls this as `BLOCK_INCIDENT_HOOK`."""
    if not Incident.objects.filter(pk=uuid).exists():
        raise Invalid({"/incident_uuid": "There is no such incident."})


def count_attached_cases(incidents: list[Incident]) -> dict[UUID, int]:
    """Return the number of cases in each incident, by its id."""
    counted = Incident.objects.filter(pk__in=[each.pk for each in incidents]).annotate(
        cases=Count("case_links")
    )
    return dict(counted.values_list("pk", "cases"))


def list_cases(staff: StaffCaller) -> QuerySet[Case]:
    """Return all cases, oldest first, loaded with what an incident's tables show."""
    cases = list_cases_for_staff(staff).select_related("tenant", "incident_link__incident")
    cases = cases.defer(
        "report_message", "evidence", "request_uuids", "message", "incident_link__incident__summary"
    )
    return cases.prefetch_related("sites").order_by("created_at", "pk")


def list_attached_cases(staff: StaffCaller, incident: Incident) -> QuerySet[Case]:
    return list_cases(staff).filter(incident_link__incident=incident)


def list_cases_to_answer(staff: StaffCaller, incident: Incident) -> QuerySet[Case]:
    """Return the incident's cases, and those that are merged into them."""
    attached = list(incident.case_links.values_list("case", flat=True))
    merged = Case.objects.filter(merged_into__in=attached).values_list("pk", flat=True)
    return list_cases(staff).filter(pk__in=[*attached, *merged])


def list_sent_replies(staff: StaffCaller, incident: Incident) -> QuerySet[SentReply]:
    """Return the incident's replies to all, newest first."""
    staff.require_permission(StaffPermission.READ)
    cases = Prefetch("cases", Case.objects.only("pk").order_by("created_at"))
    return incident.replies.select_related("author").prefetch_related(cases).order_by("-sent_at", "-pk")


def get_last_replies(staff: StaffCaller, cases: list[Case]) -> dict[UUID, Activity]:
    """Return the last message from staff in each of the cases, by the case's id."""
    staff.require_permission(StaffPermission.READ)
    written = Activity.objects.filter(case__in=cases, kind=Activity.Kind.PUBLIC, staff__isnull=False)
    last = written.values("case").annotate(last=Max("pk")).values("last")
    found = Activity.objects.filter(pk__in=last).select_related("staff", "entry")
    return {each.case_id: each for each in found}


def list_suggested_cases(staff: StaffCaller, incident: Incident, site_keys: list[str]) -> list[Case]:
    """Return open, unattached cases that may belong to the incident.

    These cite its job, or were opened since it began about one of `site_keys`, the sites that the job
    crawled. If it has no job, they are all those opened since it began.
    """
    since = incident.since or incident.created_at - timedelta(days=1)
    recent = Q(created_at__gte=since)
    conditions = [recent]
    if incident.job:
        citing = CitedRecord.objects.filter(job=incident.job)
        citing = citing.filter(timestamp__gte=incident.since) if incident.since else citing
        citing = citing.filter(timestamp__lt=incident.until) if incident.until else citing
        at_its_sites = Q(pk__in=CaseSite.objects.filter(site__in=site_keys).values("case"))
        conditions = [Q(pk__in=citing.values("case")), recent & at_its_sites]
    # One query for each condition, ordered as the open cases' index is, avoids reading every closed case.
    unattached = list_cases_for_staff(staff).filter(OPEN, incident_link=None).order_by("due_at")
    likely = [
        uuid
        for condition in conditions
        for uuid in unattached.filter(condition).values_list("pk", flat=True)[:MAX_SUGGESTIONS]
    ]
    return list(list_cases(staff).filter(pk__in=likely[:MAX_SUGGESTIONS]))
