"""Authorised reads of an organisation's claims, disputes and authorizations."""

import re
from uuid import UUID

from ada_url import idna_to_ascii
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core.problems import require_found
from apps.tenants import overlaps, ownership, sites
from apps.tenants.access.callers import MemberCaller, SiteCaller
from apps.tenants.access.roles import (
    MANAGE,
)
from apps.tenants.models import (
    Authorization,
    AuthorizationStatus,
    Claim,
    Dispute,
    DisputeStatus,
    HistoryRequest,
    Permission,
)
from apps.tenants.models.claims import Challenged
from apps.tenants.models.enrollment import CANCELLED, RESTART_WINDOW

MAX_SEARCH_TERMS = 10


def list_claims(caller: MemberCaller, search: str = "") -> QuerySet[Claim]:
    """Return the organisation's live claims. `search` is any part of a host name, or a pasted URL."""
    rows = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)
    host = search.lower().split("://", 1)[-1].partition("/")[0]
    # A site key has its labels in reverse order, so each label is matched on its own.
    for label in re.findall(r"[\w-]+", host)[:MAX_SEARCH_TERMS]:
        rows = rows.filter(site__contains=idna_to_ascii(label).decode() or label)
    return rows


def filter_failing(rows: QuerySet[Claim]) -> QuerySet[Claim]:
    """Return the claims whose proof is failing or absent."""
    return rows.filter(Q(failing_since__isnull=False) | Q(absent_since__isnull=False))


def get_claim(caller: SiteCaller, uuid: UUID) -> Claim:
    """Return a live claim that the caller's access covers in full."""
    claim = Claim.objects.filter(uuid=uuid, ended_at=None).first()
    return require_found(claim if claim and caller.owns(claim.site, claim) else None)


def get_claim_including_ended(caller: MemberCaller, uuid: UUID) -> Claim:
    """Return one of the organisation's claims, even if it has ended.

    Mails link to a site's page, and are often read after the site has gone.
    """
    return require_found(Claim.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())


def find_own_claim(caller: MemberCaller, site: str) -> Claim | None:
    """Return the organisation's live claim that covers the site, if it has one."""
    holder = ownership.find_holder(site)
    return holder if caller.owns(site, holder) else None


def list_former_sites(caller: MemberCaller) -> list[Challenged]:
    """Return a claim or dispute for each site that the organisation held and has lost, the latest first."""
    ended = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at__isnull=False).order_by("-ended_at")
    # A site that was transferred out of a domain claim had no claim of its own.
    carved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status=DisputeStatus.TRANSFERRED)
    latest: dict[str, Challenged] = {}
    for row in [*ended, *carved.order_by("-created_at")]:
        latest.setdefault(row.site, row)
    owned = caller.filter_owned(latest)
    return [row for site, row in latest.items() if site not in owned]


def list_main_addresses_held_by_others(caller: MemberCaller) -> list[tuple[Claim, overlaps.HeldSite]]:
    """Return each main address that one of the organisation's domains lacks, with that domain."""
    # Every page asks, so only the domains that lack one are loaded.
    keys = list_claims(caller).filter(site__endswith=".").values_list("site", flat=True)
    domain_of = {address: key for key in keys for address in sites.main_addresses(key)}
    if not domain_of:
        return []
    others = Claim.objects.filter(site__in_many=domain_of, ended_at=None).exclude(tenant_id=caller.tenant_id)
    lacking = {domain_of[address] for address in others.values_list("site", flat=True)}
    domains = list(list_claims(caller).filter(site__in=lacking))
    held = overlaps.held_by_others_by_claim(domains)
    return [(domain, row) for domain in domains for row in held[domain.uuid] if row.is_main_address]


def list_history_requests(caller: SiteCaller, claim: Claim) -> QuerySet[HistoryRequest]:
    caller.require_permission(Permission.READ_REQUESTS)
    return claim.history_requests.all()


def list_open_disputes(caller: MemberCaller) -> QuerySet[Dispute]:
    """Return the unresolved disputes against the organisation, the earliest deadline first."""
    unresolved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status__in=Dispute.UNRESOLVED)
    return unresolved.order_by("deadline")


def get_dispute(caller: SiteCaller, uuid: UUID) -> Dispute:
    """Return a dispute in which the caller's organisation is the holder."""
    dispute = Dispute.objects.filter(uuid=uuid, claim__tenant_id=caller.tenant_id).first()
    return require_found(dispute if dispute and dispute.site in caller.covered_parts(dispute.site) else None)


def list_unfinished_authorizations(caller: MemberCaller) -> QuerySet[Authorization]:
    """Return the latest authorization for each unproved site, if it is recent or in dispute."""
    attempts = Authorization.objects.filter(tenant_id=caller.tenant_id)
    later = attempts.filter(site=OuterRef("site"), created_at__gt=OuterRef("created_at"))
    lately = timezone.now() - RESTART_WINDOW
    current = (Q(expires_at__gt=lately) | Q(decided_at__gt=lately)) & ~Exists(later)
    return attempts.filter(Q(outcome=AuthorizationStatus.DISPUTED) | current, claim=None).exclude(
        last_error_code=CANCELLED
    )


def get_authorization(caller: MemberCaller, uuid: UUID) -> Authorization:
    return require_found(Authorization.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())


def list_all_authorizations(caller: MemberCaller) -> QuerySet[Authorization]:
    """Return the organisation's authorizations, whoever started them. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Authorization.objects.filter(tenant_id=caller.tenant_id)


def list_all_disputes(caller: MemberCaller) -> QuerySet[Dispute]:
    """Return the disputes over the organisation's claims, open or not. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Dispute.objects.filter(claim__tenant_id=caller.tenant_id).select_related("challenger")


def list_all_history_requests(caller: MemberCaller) -> QuerySet[HistoryRequest]:
    """Return the history requests of all the organisation's live claims. Only owners may read these."""
    caller.require_permission(MANAGE)
    return HistoryRequest.objects.filter(claim__tenant_id=caller.tenant_id, claim__ended_at=None)


def list_claims_including_ended(caller: MemberCaller) -> QuerySet[Claim]:
    """Return every claim that the organisation has or had. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Claim.objects.filter(tenant_id=caller.tenant_id)
