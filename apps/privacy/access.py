from collections.abc import Sequence
from uuid import UUID

from django.db.models import QuerySet

from apps.accounts.access import StaffCaller, StaffPermission
from apps.core.problems import found
from apps.privacy.models import RedactionRequest
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission


def access_request(caller: SiteCaller, uuid: UUID) -> RedactionRequest:
    return found(next(iter(within_reach(caller, list(own_requests(caller).filter(uuid=uuid)))), None))


def own_requests(caller: SiteCaller) -> QuerySet[RedactionRequest]:
    """Show only those that `within_reach` keeps."""
    caller.require_permission(Permission.READ_REPORTS)
    return RedactionRequest.objects.filter(tenant_id=caller.tenant_id)


def within_reach(caller: SiteCaller, requests: Sequence[RedactionRequest]) -> list[RedactionRequest]:
    owned = caller.owned_among(key for request in requests for key in request.sites)
    return [request for request in requests if owned.issuperset(request.sites)]


def access_as_staff(staff: StaffCaller, uuid: UUID) -> RedactionRequest:
    return found(requests_for_staff(staff).filter(uuid=uuid).first())


def requests_for_staff(staff: StaffCaller) -> QuerySet[RedactionRequest]:
    staff.require_permission(StaffPermission.READ)
    return RedactionRequest.objects.select_related("tenant")
