"""What staff may fetch about tenants."""

from django.db.models import QuerySet

from apps.accounts.access import StaffCaller, StaffPermission
from apps.tenants import ownership
from apps.tenants.models import Dispute, HistoryRequest, Tenant


def disputes(staff: StaffCaller) -> QuerySet[Dispute]:
    staff.require_permission(StaffPermission.READ)
    return Dispute.objects.select_related("claim__tenant", "challenger")


def history_requests(staff: StaffCaller) -> QuerySet[HistoryRequest]:
    staff.require_permission(StaffPermission.READ)
    return HistoryRequest.objects.select_related("claim__tenant")


def tenants(staff: StaffCaller, owning: str | None = None) -> QuerySet[Tenant]:
    staff.require_permission(StaffPermission.READ)
    if owning is None:
        return Tenant.objects.all()
    holder = ownership.holder(owning)
    return Tenant.objects.filter(pk=holder.tenant_id) if holder else Tenant.objects.none()
