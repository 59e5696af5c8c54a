"""Audits staff's readings of records, under each organisation whose records they were."""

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

# Enough to say whose records were read, without making the entries as long as the page.
SITES_AUDITED = 20


def audit_reading(
    staff: StaffCaller,
    subject: object,
    keys: Iterable[str],
    since: datetime | None = None,
    until: datetime | None = None,
) -> None:
    """Write one entry for each organisation that owns one of the sites, or did between those times.

    A job's name stays out of the entries, where no redaction could reach it.
    """
    staff.require_permission(StaffPermission.READ)
    named = list(dict.fromkeys(keys))
    more = {"more_sites": len(named) - SITES_AUDITED} if len(named) > SITES_AUDITED else {}
    by_tenant = _by_tenant(named[:SITES_AUDITED], since or retention.oldest_known(), until or END_OF_TIME)
    for tenant, own in (by_tenant or {None: []}).items():
        patterns = list(map(sites.pattern, own))
        audit.record(
            staff.actor, audit.Event.RECORDS_READ_BY_STAFF, subject, tenant=tenant, sites=patterns, **more
        )


def _by_tenant(keys: list[str], since: datetime, until: datetime) -> dict[UUID | None, list[str]]:
    """The sites that each tenant has a part in. Those of no tenant are under None."""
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
        for each in tenants[key] or {None}:
            by_tenant[each].append(key)
    return by_tenant
