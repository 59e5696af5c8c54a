"""Authorised reads of cases, canned replies and service levels."""

import re
from collections.abc import Collection
from uuid import UUID

from django.conf import settings
from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Lower
from django.utils.module_loading import import_string

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import correspondence
from apps.cases.models import Attachment, CannedReply, Case, CaseSite, CitedRecord, ServiceLevel
from apps.core.http.converters import AnyCaseUUID
from apps.core.problems import Invalid, NotFound, require_found
from apps.crawlers.models import CrawlerClass
from apps.records.access import audit_staff_read
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Permission


def visible_cases(caller: SiteCaller) -> QuerySet[Case]:
    """Return the organisation's own cases in which it still owns every site.

    A case never passes to a site's new owner.
    """
    caller.require_permission(Permission.READ_REPORTS)
    unowned_sites = CaseSite.objects.filter(case=OuterRef("pk")).exclude(OwnedSites(caller).as_q())
    # `~Exists` would become a join that reads every organisation's sites.
    cases = Case.objects.alias(unowned_site=Subquery(unowned_sites.values("pk")[:1]))
    return cases.filter(unowned_site__isnull=True, tenant_id=caller.tenant_id)


def get_case(caller: SiteCaller, uuid: UUID) -> Case:
    """Return one of the caller's `visible_cases`, or raise NotFound."""
    caller.require_permission(Permission.READ_REPORTS)
    case = Case.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    keys = set(case.sites.values_list("site", flat=True)) if case else set()
    if case is None or caller.filter_owned(keys) != keys:
        raise NotFound
    return case


def get_complaint(token: str) -> Case:
    """Return the complaint that a signed link is for. Redaction removes its address, which ends the link."""
    uuid = require_found(correspondence.read_complaint_token(token))
    return require_found(Case.objects.filter(pk=uuid, tenant=None).exclude(complainant="").first())


def list_public_attachments(case: Case) -> QuerySet[Attachment]:
    """Return the files that a case's reporter may see. The caller has checked access to the case."""
    return case.attachments.filter(note=None)


def list_own_attachments(caller: SiteCaller) -> QuerySet[Attachment]:
    return Attachment.objects.filter(case__in=visible_cases(caller), note=None)


def get_attachment(caller: SiteCaller, case_uuid: UUID, uuid: UUID) -> Attachment:
    return require_found(list_public_attachments(get_case(caller, case_uuid)).filter(pk=uuid).first())


def get_complaint_attachment(token: str, uuid: UUID) -> Attachment:
    """Return a file that staff sent. Serving the complainant's own would let anyone publish files here."""
    files = list_public_attachments(get_complaint(token))
    return require_found(files.filter(pk=uuid, from_staff=True).first())


def get_attachment_for_staff(caller: StaffCaller, uuid: UUID) -> Attachment:
    caller.require_permission(StaffPermission.READ)
    return require_found(Attachment.objects.filter(pk=uuid).first())


def list_attachments_for_staff(caller: StaffCaller, cases: Collection[Case]) -> QuerySet[Attachment]:
    """Return the cases' files, private ones included, newest first."""
    caller.require_permission(StaffPermission.READ)
    return Attachment.objects.filter(case__in=cases).order_by("-created_at", "name")


def find_only_origin(caller: SiteCaller) -> str:
    """Return the caller's origin if it owns exactly one and no domain, or else an empty string."""
    keys = OwnedSites(caller).keys
    return sites.origin_of(keys[0]) if len(keys) == 1 and not sites.is_domain(keys[0]) else ""


def list_cases_for_staff(caller: StaffCaller) -> QuerySet[Case]:
    caller.require_permission(StaffPermission.READ)
    return Case.objects.all()


def get_case_for_staff(caller: StaffCaller, uuid: UUID) -> Case:
    return require_found(
        list_cases_for_staff(caller).select_related("tenant", "assignee").filter(uuid=uuid).first()
    )


def find_case_for_staff(caller: StaffCaller, text: str) -> Case | None:
    """Return the one case that a reference, an id or a link names."""
    cases = list_cases_for_staff(caller)
    if uuids := re.findall(AnyCaseUUID.regex, text):
        return cases.filter(pk=uuids[-1]).first()
    if not (reference := re.search(r"\b[0-9a-fA-F]{8}\b", text)):
        return None
    found = list(cases.filter(pk__range=[UUID(reference[0] + digit * 24) for digit in "0f"])[:2])
    return found[0] if len(found) == 1 else None


def list_duplicates(caller: StaffCaller, case: Case) -> list[Case]:
    """Return the cases that are merged into this one, oldest first."""
    merged = list_cases_for_staff(caller).filter(merged_into=case).defer("evidence", "request_uuids")
    return list(merged.select_related("tenant").order_by("created_at"))


def list_incident_choices(caller: StaffCaller, chosen: UUID | None) -> list[tuple[UUID, str]]:
    """Return the id and title of each open incident, and of `chosen`."""
    incidents = import_string(settings.QUEUE_INCIDENTS_HOOK)(caller).filter(Q(closed_at=None) | Q(pk=chosen))
    return list(incidents.order_by("-created_at").values_list("pk", "title"))


def require_case(case_uuid: UUID) -> None:
    """Raise Invalid unless the case exists. Creating a block calls this as `BLOCK_CASE_HOOK`."""
    if not Case.objects.filter(pk=case_uuid).exists():
        raise Invalid({"/report_uuid": "There is no such case."})


def list_cases_by_id(caller: StaffCaller, uuids: Collection[UUID]) -> QuerySet[Case]:
    return list_cases_for_staff(caller).filter(pk__in=uuids)


def list_cited_records(caller: StaffCaller, case: Case) -> list[CitedRecord]:
    """Return the case's copies of records, oldest first, and write the reading to the audit log."""
    caller.require_permission(StaffPermission.READ)
    records = list(case.records.order_by("timestamp", "pk"))
    if records:
        keys = sorted(row.site for row in case.sites.all())
        audit_staff_read(caller, case.uuid, keys, records[0].timestamp, records[-1].timestamp)
    return records


def list_crawler_classes(caller: StaffCaller) -> list[str]:
    caller.require_permission(StaffPermission.READ)
    return list(CrawlerClass.objects.order_by("name").values_list("name", flat=True))


def list_canned_replies(caller: StaffCaller) -> QuerySet[CannedReply]:
    caller.require_permission(StaffPermission.READ)
    return CannedReply.objects.order_by(Lower("title"))


def get_canned_reply(caller: StaffCaller, uuid: UUID) -> CannedReply:
    return require_found(list_canned_replies(caller).filter(uuid=uuid).first())


def list_service_levels(caller: StaffCaller) -> dict[str, ServiceLevel]:
    """Return the targets that an administrator has set, by report type."""
    caller.require_permission(StaffPermission.READ)
    return ServiceLevel.objects.in_bulk()
