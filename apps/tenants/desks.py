"""What staff may fetch about tenants."""

from uuid import UUID

from django.db.models import Q, QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.tenants import ownership, sites
from apps.tenants.models import Claim, Dispute, HistoryRequest, Membership, Tenant


def disputes(staff: StaffCaller) -> QuerySet[Dispute]:
    staff.require_permission(StaffPermission.READ)
    return Dispute.objects.select_related("claim__tenant", "challenger__tenant")


def history_requests(staff: StaffCaller) -> QuerySet[HistoryRequest]:
    staff.require_permission(StaffPermission.READ)
    return HistoryRequest.objects.select_related("claim__tenant")


def tenants(staff: StaffCaller, owning: str | None = None) -> QuerySet[Tenant]:
    staff.require_permission(StaffPermission.READ)
    if owning is None:
        return Tenant.objects.all()
    holder = ownership.holder(owning)
    return Tenant.objects.filter(pk=holder.tenant_id) if holder else Tenant.objects.none()


def find_tenants(
    staff: StaffCaller, *, uuid: UUID | None = None, email: str = "", host: str = ""
) -> QuerySet[Tenant]:
    """An address is a contact's or a member's. A host finds past and present claims on, above or under it."""
    rows = tenants(staff)
    if uuid:
        return rows.filter(pk=uuid)
    if email:
        joined = Membership.objects.filter(user__email=email).values_list("tenant", flat=True)
        return rows.filter(Q(contact_email=email) | Q(pk__in=list(joined)))
    if host:
        key = sites.domain_key(host)
        claims = Claim.objects.filter(sites.within(key) | Q(site__in=sites.covering(key)))
        return rows.filter(pk__in=claims.values("tenant"))
    return rows
