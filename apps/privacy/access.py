from uuid import UUID

from django.db.models import QuerySet

from apps.accounts.access import StaffCaller, StaffPermission
from apps.core.problems import found
from apps.privacy.models import RedactionRequest
from apps.tenants.access import SiteCaller


def access_request(caller: SiteCaller, uuid: UUID) -> RedactionRequest:
    request = RedactionRequest.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    return found(request if request and caller.owned_among(request.sites) == set(request.sites) else None)


def requests_for_staff(staff: StaffCaller) -> QuerySet[RedactionRequest]:
    staff.require_permission(StaffPermission.READ)
    return RedactionRequest.objects.select_related("tenant")
