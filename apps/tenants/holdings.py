"""What a member's pages fetch about the organisation's sites."""

import re
from uuid import UUID

from ada_url import idna_to_ascii
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.core.problems import found
from apps.tenants import ownership, sites, suffixes
from apps.tenants.access import MemberCaller
from apps.tenants.models import Authorization, AuthorizationStatus, Claim, Dispute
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


def missing_twin(caller: MemberCaller, claim: Claim) -> str | None:
    """The host with or without `www`, if the organisation does not have it too."""
    bare = suffixes.registrable_domain(claim.host)
    twin = {bare: f"www.{bare}", f"www.{bare}": bare}.get(claim.host)
    if not twin or sites.is_domain(claim.site) or ":" in claim.site:
        return None
    return None if own_claim_over(caller, sites.origin_key(f"https://{twin}")) else twin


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
