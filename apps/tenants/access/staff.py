"""Authorised reads of organisations, disputes and history requests, for staff."""

from uuid import UUID

from django.db.models import Q, QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.tenants import ownership, sites
from apps.tenants.models import (
    Claim,
    Dispute,
    HistoryRequest,
    Membership,
    Tenant,
)


def list_disputes_for_staff(staff: StaffCaller) -> QuerySet[Dispute]:
    staff.require_permission(StaffPermission.READ)
    return Dispute.objects.select_related("claim__tenant", "challenger__tenant")


def list_history_requests_for_staff(staff: StaffCaller) -> QuerySet[HistoryRequest]:
    staff.require_permission(StaffPermission.READ)
    return HistoryRequest.objects.select_related("claim__tenant")


def list_tenants_for_staff(staff: StaffCaller, owning: str | None = None) -> QuerySet[Tenant]:
    """Return all organisations or, with `owning`, the one that owns that site now."""
    staff.require_permission(StaffPermission.READ)
    if owning is None:
        return Tenant.objects.all()
    holder = ownership.find_holder(owning)
    return Tenant.objects.filter(pk=holder.tenant_id) if holder else Tenant.objects.none()


def search_tenants(
    staff: StaffCaller, *, uuid: UUID | None = None, email: str = "", host: str = ""
) -> QuerySet[Tenant]:
    """Return the organisations that match an id, an email address or a host.

    An address matches a contact or a member. A host matches past and present claims on, above or under it.
    """
    rows = list_tenants_for_staff(staff)
    if uuid:
        return rows.filter(pk=uuid)
    if email:
        joined = Membership.objects.filter(user__email=email).values_list("tenant", flat=True)
        return rows.filter(Q(contact_email=email) | Q(pk__in=list(joined)))
    if host:
        key = sites.domain_key(host)
        claims = Claim.objects.filter(sites.within(key) | Q(site__in=sites.covering_keys(key)))
        return rows.filter(pk__in=claims.values("tenant"))
    return rows


def get_dispute_for_staff(staff: StaffCaller, uuid: UUID) -> Dispute:
    return require_found(list_disputes_for_staff(staff).filter(uuid=uuid).first())


def get_history_request_for_staff(staff: StaffCaller, uuid: UUID) -> HistoryRequest:
    return require_found(list_history_requests_for_staff(staff).filter(uuid=uuid).first())


def get_tenant_for_staff(staff: StaffCaller, uuid: UUID) -> Tenant:
    return require_found(list_tenants_for_staff(staff).filter(uuid=uuid).first())
