"""Claims that overlap: those that other tenants hold under a domain, and those that a dispute would move."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from uuid import UUID

from django.db.models import Q

from apps.tenants import ownership, sites
from apps.tenants.models import Claim, Dispute, HistoryRequest


@dataclass(frozen=True)
class HeldSite:
    """Another organisation's claim under a domain claim.

    The domain's holder may see the site, but not whose it is.
    """

    claim: Claim
    is_main_address: bool
    # The unresolved dispute in which the domain's holder challenges it.
    dispute: Dispute | None


def held_by_others_by_claim(claims: Collection[Claim]) -> dict[UUID, list[HeldSite]]:
    """Return other organisations' claims under each live domain claim, its main addresses first."""
    held: dict[UUID, list[HeldSite]] = defaultdict(list)
    domains = {claim.site: claim for claim in claims if sites.is_domain(claim.site) and not claim.ended_at}
    if not domains:
        return held
    tenants = {claim.tenant_id for claim in domains.values()}
    challenges = Dispute.objects.filter(challenger__tenant__in=tenants, status__in=Dispute.UNRESOLVED)
    disputes = list(challenges.select_related("claim", "challenger"))
    for inner in Claim.objects.filter(sites.within_any(domains), ended_at=None).order_by("site"):
        for domain in filter(None, map(domains.get, sites.covering_keys(inner.site))):
            if domain.tenant_id != inner.tenant_id:
                own = (each for each in disputes if each.challenger.tenant_id == domain.tenant_id)
                dispute = next((each for each in own if each.concerns(inner.tenant_id, inner.site)), None)
                held[domain.uuid].append(
                    HeldSite(inner, inner.site in sites.main_addresses(domain.site), dispute)
                )
    for rows in held.values():
        rows.sort(key=lambda row: not row.is_main_address)
    return held


def list_held_by_others(claim: Claim) -> list[HeldSite]:
    """Return other organisations' claims under a domain claim, its main addresses first."""
    return held_by_others_by_claim([claim])[claim.uuid]


def list_main_address_claims(domain: str) -> list[Claim]:
    """Return the live claims on a domain's own name and its `www`, in that order."""
    return list(Claim.objects.filter(site__in=sites.main_addresses(domain), ended_at=None).order_by("site"))


def list_claims_to_transfer(dispute: Dispute) -> list[Claim]:
    """Return the holder's claims that a transfer would end, each before those under it."""
    holder_id = dispute.claim.tenant_id
    if dispute.is_for_main_address:
        return [
            each for each in list_main_address_claims(dispute.challenger.site) if each.tenant_id == holder_id
        ]
    under = list(Claim.objects.filter(sites.within(dispute.site), ended_at=None).order_by("site"))
    # Skip what is under a third organisation's domain: it would pass to that one, which has proved nothing
    # new.
    third = {each.site for each in under if each.tenant_id not in (holder_id, dispute.challenger.tenant_id)}
    return [
        each
        for each in under
        if each.tenant_id == holder_id and third.isdisjoint(sites.covering_keys(each.site))
    ]


def list_other_claims_to_transfer(dispute: Dispute) -> list[Claim]:
    """Return the claims, apart from the disputed site's own, that would pass with it."""
    return (
        [each for each in list_claims_to_transfer(dispute) if each.site != dispute.site]
        if dispute.unresolved
        else []
    )


def disputes_by_claim(tenant_id: UUID) -> dict[UUID, list[Dispute]]:
    """Return the unresolved disputes that bear on each of a tenant's claims, the most urgent first."""
    disputes: dict[UUID, list[Dispute]] = defaultdict(list)
    unresolved = Dispute.objects.filter(claim__tenant_id=tenant_id, status__in=Dispute.UNRESOLVED)
    for dispute in unresolved.select_related("claim", "challenger").order_by("deadline"):
        for uuid in {dispute.claim_id, *(claim.uuid for claim in list_claims_to_transfer(dispute))}:
            disputes[uuid].append(dispute)
    return disputes


def find_www_variant_kept_by_holder(dispute: Dispute) -> str | None:
    """Return the host with or without `www`, if the holder has it and the dispute leaves it out."""
    variant, holder_id = sites.find_www_variant(dispute.site), dispute.claim.tenant_id
    if not variant or dispute.concerns(holder_id, variant) or not _holds(holder_id, variant):
        return None
    return sites.host_of(variant)


def find_missing_www_variant(claim: Claim) -> str | None:
    """Return the host with or without `www`, if the claim's tenant does not hold it too."""
    variant = sites.find_www_variant(claim.site)
    return sites.host_of(variant) if variant and not _holds(claim.tenant_id, variant) else None


def _holds(tenant_id: UUID, site: str) -> bool:
    holder = ownership.find_holder(site)
    return holder is not None and holder.tenant_id == tenant_id


def other_owners_by_request(requests: Sequence[HistoryRequest]) -> dict[UUID, list[Claim]]:
    """Return other organisations' claims that overlap each request's site and time, oldest first."""
    keys = {request.claim.site for request in requests}
    above = {outer for key in keys for outer in sites.covering_keys(key)}
    nearby = Claim.objects.filter(sites.within_any(keys) | Q(site__in=above)).select_related("tenant")
    claims = list(nearby.order_by("created_at"))
    return {
        request.uuid: [claim for claim in claims if _overlaps_request(claim, request)] for request in requests
    }


def _overlaps_request(other: Claim, request: HistoryRequest) -> bool:
    claim = request.claim
    return (
        other.tenant_id != claim.tenant_id
        and other.created_at < claim.created_at
        and (other.ended_at is None or other.ended_at > request.since)
        and sites.intersection(other.site, claim.site) is not None
    )
