"""What a member's pages fetch about the organisation's sites."""

import re
from uuid import UUID

from ada_url import idna_to_ascii
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core.problems import found
from apps.tenants import overlaps, ownership
from apps.tenants.access import MemberCaller
from apps.tenants.models import Authorization, AuthorizationStatus, Claim, Dispute, DisputeStatus
from apps.tenants.models.claims import Challenged
from apps.tenants.models.enrollment import CANCELLED, RESTART_WINDOW

MAX_SEARCH_TERMS = 10


def claims(caller: MemberCaller, search: str = "") -> QuerySet[Claim]:
    """`search` is any part of a name, or a pasted URL."""
    rows = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)
    host = search.lower().split("://", 1)[-1].partition("/")[0]
    # A key has the labels in reverse, so each is looked for on its own.
    for label in re.findall(r"[\w-]+", host)[:MAX_SEARCH_TERMS]:
        rows = rows.filter(site__contains=idna_to_ascii(label).decode() or label)
    return rows


def troubled(rows: QuerySet[Claim]) -> QuerySet[Claim]:
    return rows.filter(Q(failing_since__isnull=False) | Q(absent_since__isnull=False))


def past_or_present_claim(caller: MemberCaller, uuid: UUID) -> Claim:
    """Mails link to a site's page, and are often read after the site has gone."""
    return found(Claim.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())


def own_claim_over(caller: MemberCaller, site: str) -> Claim | None:
    holder = ownership.holder(site)
    return holder if caller.owns(site, holder) else None


def former_sites(caller: MemberCaller) -> list[Challenged]:
    """Return a claim or dispute for each site that the organisation held and has lost, the latest first."""
    ended = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at__isnull=False).order_by("-ended_at")
    # A site that was carved out of a domain had no claim of its own.
    carved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status=DisputeStatus.TRANSFERRED)
    latest: dict[str, Challenged] = {}
    for row in [*ended, *carved.order_by("-created_at")]:
        latest.setdefault(row.site, row)
    owned = caller.owned_among(latest)
    return [row for site, row in latest.items() if site not in owned]


def main_addresses_held_by_others(caller: MemberCaller) -> list[tuple[Claim, overlaps.HeldSite]]:
    """Return each main address that one of the organisation's domains lacks, with that domain."""
    domains = list(claims(caller).filter(site__endswith="."))
    held = overlaps.held_by_others(domains)
    return [(domain, row) for domain in domains for row in held[domain.uuid] if row.is_main_address]


def open_disputes(caller: MemberCaller) -> QuerySet[Dispute]:
    unresolved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status__in=Dispute.UNRESOLVED)
    return unresolved.order_by("deadline")


def unfinished_attempts(caller: MemberCaller) -> QuerySet[Authorization]:
    """Each site's latest, while it is recent or in dispute."""
    attempts = Authorization.objects.filter(tenant_id=caller.tenant_id)
    later = attempts.filter(site=OuterRef("site"), created_at__gt=OuterRef("created_at"))
    lately = timezone.now() - RESTART_WINDOW
    current = (Q(expires_at__gt=lately) | Q(decided_at__gt=lately)) & ~Exists(later)
    return attempts.filter(Q(outcome=AuthorizationStatus.DISPUTED) | current, claim=None).exclude(
        last_error_code=CANCELLED
    )


def access_attempt(caller: MemberCaller, uuid: UUID) -> Authorization:
    return found(Authorization.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())
