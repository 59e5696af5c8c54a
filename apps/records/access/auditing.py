"""Audits each read of records by staff, under each organisation whose records they were."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from uuid import UUID

from django.db.models import Q

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.records import retention
from apps.tenants import sites
from apps.tenants.models import Claim
from apps.tenants.ownership import END_OF_TIME, Ownership

# An audit entry names at most this many sites, and counts the rest.
MAX_SITES_AUDITED = 20


def audit_staff_read(
    staff: StaffCaller,
    subject: object,
    keys: Iterable[str],
    since: datetime | None = None,
    until: datetime | None = None,
) -> None:
    """Audit a read for each organisation that owns one of the sites, or did in that period.

    It also checks the permission to read. Never pass a job's name as the subject: a redaction could not
    remove it from the audit log.
    """
    staff.require_permission(StaffPermission.READ)
    unique_keys = list(dict.fromkeys(keys))
    more = (
        {"more_sites": len(unique_keys) - MAX_SITES_AUDITED} if len(unique_keys) > MAX_SITES_AUDITED else {}
    )
    by_tenant = _group_sites_by_tenant(
        unique_keys[:MAX_SITES_AUDITED], since or retention.get_tombstone_cutoff(), until or END_OF_TIME
    )
    details = {
        tenant: {"sites": list(map(sites.pattern, site_keys)), **more}
        for tenant, site_keys in (by_tenant or {None: []}).items()
    }
    audit.record_for_tenants(staff.actor, audit.Event.RECORDS_READ_BY_STAFF, subject, details)


def _group_sites_by_tenant(keys: list[str], since: datetime, until: datetime) -> dict[UUID | None, list[str]]:
    """Return the sites that each tenant owns or owned any part of. Those of no tenant are under None."""
    above = {outer for key in keys for outer in sites.covering_keys(key)}
    nearby = Claim.objects.filter(sites.within_any(keys) | Q(site__in=above)).exclude(ended_at__lt=since)
    parts = {
        (key, part, tenant)
        for site, tenant in nearby.values_list("site", "tenant")
        for key in keys
        if (part := sites.intersection(site, key))
    }
    ownership = Ownership(part for _, part, _ in parts)
    tenants: dict[str, set[UUID | None]] = defaultdict(set)
    for key, part, tenant in parts:
        holder = ownership.holder(part)
        owned_then = any(start <= until and since < end for start, end in ownership.periods(tenant, part))
        if owned_then or (holder and holder.tenant_id == tenant):
            tenants[key].add(tenant)
    by_tenant: dict[UUID | None, list[str]] = defaultdict(list)
    for key in keys:
        for owner in tenants[key] or {None}:
            by_tenant[owner].append(key)
    return by_tenant
