"""Authorised reads of files, and of a complaint by its link."""

from uuid import UUID

from django.db.models import QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import correspondence
from apps.cases.access import get_case, visible_cases
from apps.cases.models import Attachment, Case
from apps.core.problems import require_found
from apps.tenants.access import SiteCaller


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
