"""What a tenant, staff and the public may see of policies. A block is never among a tenant's."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import found
from apps.exclusions.models import LIVE, PAUSE, Block, Breach, Policy, Status, paths_covering
from apps.records import disclosure
from apps.records.models import Record
from apps.tenants import ownership, sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission, Tenant
from ucap.urls import Target

MAX_BREACHES_SHOWN = 100
# Beneath someone else's domain-wide exclusion, each of the caller's sites takes a search of its own.
MAX_SITES_SEARCHED = 10


def visible_policies(caller: SiteCaller) -> QuerySet[Policy]:
    """Those on the caller's sites, whoever wrote them, and live domain-wide ones that bind its sites."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    reach = OwnedSites(caller)
    above = {domain for part in reach.keys for domain in sites.covering_keys(part)[1:]}
    # Fetched apart: there are seldom any, and without them one site's list is read in its index's order.
    binding = list(in_status(_exclusions().filter(site__in=above), LIVE).values_list("pk", flat=True))
    return _exclusions().filter(reach.as_q() | Q(pk__in=binding))


def in_status(policies: QuerySet[Policy], wanted: Collection[str]) -> QuerySet[Policy]:
    """Most policies are active, but SQLite does not know that, and would start from the index of statuses."""
    if Status.ACTIVE in wanted:
        return policies.exclude(status__in=[status for status in Status if status not in wanted])
    return policies.filter(status__in=wanted)


def access_policy(caller: SiteCaller, uuid: UUID) -> Policy:
    caller.require_permission(Permission.READ_EXCLUSIONS)
    policy = found(_exclusions().filter(uuid=uuid).first())
    binds_from_above = (
        sites.is_domain(policy.site)
        and policy.is_live
        and any(sites.covers(policy.site, part) for part in OwnedSites(caller).keys)
    )
    return found(policy if binds_from_above or caller.filter_owned([policy.site]) else None)


def owned_sites(caller: SiteCaller) -> list[str]:
    return sorted(OwnedSites(caller).keys)


def policies_covering(caller: SiteCaller, target: Target) -> list[Policy]:
    """The live exclusions that stop requests for a URL on one of the caller's sites."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    site = sites.origin_key(target.origin)
    caller.require_site(site)
    near = _exclusions().filter(site__in=sites.covering_keys(site), path__in=paths_covering(target.path))
    return [policy for policy in near if policy.is_live and policy.scope.covers(target)]


def visible_breaches(caller: SiteCaller, policy: Policy) -> list[Record]:
    return [record for _, record in _disclosed(caller, _latest_breaches([policy]))]


def breached_among(caller: SiteCaller, policies: Collection[Policy]) -> set[int]:
    # Each one's last as well, so that many breaches of one hide none of another.
    last = Breach.objects.filter(policy=OuterRef("pk")).order_by("-timestamp").values("request_uuid")[:1]
    listed = Policy.objects.filter(pk__in=[policy.pk for policy in policies])
    lasts = [(policy, uuid) for policy, uuid in listed.values_list("pk", Subquery(last)) if uuid]
    return {policy for policy, _ in _disclosed(caller, lasts + _latest_breaches(policies))}


def claims_hiding_breaches(caller: SiteCaller, policies: Collection[Policy]) -> list[Claim]:
    """Return the caller's suspended claims that these policies apply to. Their records cannot be read."""
    keys = {policy.site for policy in policies}
    return [
        claim
        for claim in OwnedSites(caller).claims().filter(absent_since__isnull=False).order_by("site")
        if any(sites.intersection(claim.site, key) for key in keys)
    ]


def last_requests(caller: SiteCaller, policy: Policy) -> list[Record] | None:
    """The newest request in its scope since it turned active, if any. None if the caller cannot know."""
    if caller.filter_owned([policy.site]):
        keys = [policy.site]
    else:
        keys = [key for key in owned_sites(caller) if sites.covers(policy.site, key)]
    if len(keys) > MAX_SITES_SEARCHED:
        return None
    holders = ownership.Ownership(keys)
    if not all(caller.owns(key, holders.holder(key), in_good_standing=True) for key in keys):
        return None
    records = [
        record
        for key in keys
        for record in disclosure.search(
            caller, None, 1, site=key, since=policy.active_since, path_prefix=policy.path
        )
    ]
    return sorted(records, key=lambda record: record.timestamp)[-1:]


def exclusions_for_staff(staff: StaffCaller, wanted: UUID | Target | None = None) -> QuerySet[Policy]:
    staff.require_permission(StaffPermission.READ)
    return _exclusions().filter(_matching(wanted)).select_related("author")


def access_policy_as_staff(staff: StaffCaller, uuid: UUID) -> Policy:
    return found(exclusions_for_staff(staff, uuid).first())


def owner_of(staff: StaffCaller, policy: Policy) -> Tenant | None:
    staff.require_permission(StaffPermission.READ)
    claim = ownership.find_holder(policy.site)
    return claim.tenant if claim else None


def blocks_for_staff(staff: StaffCaller, wanted: UUID | Target | None = None) -> QuerySet[Block]:
    staff.require_permission(StaffPermission.READ)
    blocks = Block.objects.select_related("policy", "created_by", "lifted_by")
    return blocks.filter(policy__in=Policy.objects.filter(_matching(wanted))) if wanted else blocks


def access_block(staff: StaffCaller, uuid: UUID) -> Block:
    return found(blocks_for_staff(staff, uuid).first())


def blocks_for_case(staff: StaffCaller, case_uuid: UUID) -> list[Block]:
    """Newest first. Each has a page at /staff/blocks/UUID."""
    return list(blocks_for_staff(staff).filter(case_uuid=case_uuid).order_by("-created_at"))


def counterpart(staff: StaffCaller, policy: Policy) -> Policy | None:
    """The live block with the same scope as an exclusion, or the other way round."""
    staff.require_permission(StaffPermission.READ)
    same = Policy.objects.filter(site=policy.site, scope_type=policy.scope_type, path=policy.path)
    return in_status(same, LIVE).filter(by_operator=not policy.by_operator).first()


def breaches_for_staff(staff: StaffCaller) -> QuerySet[Breach]:
    staff.require_permission(StaffPermission.READ)
    return Breach.objects.select_related("policy")


def paused_classes() -> dict[str, datetime | None]:
    """Since when, for anyone to see. Only once it is certain, or a site would disown a request of ours."""
    pauses = Policy.objects.filter(site="", scope_type=PAUSE, status=Status.ACTIVE)
    return dict(pauses.order_by("crawler_class").values_list("crawler_class", "active_since"))


def _exclusions() -> QuerySet[Policy]:
    return Policy.objects.filter(by_operator=False)


def _latest_breaches(policies: Collection[Policy]) -> list[tuple[int, UUID]]:
    latest = Breach.objects.filter(policy__in=policies).order_by("-timestamp")[:MAX_BREACHES_SHOWN]
    return list(latest.values_list("policy", "request_uuid"))


def _disclosed(caller: SiteCaller, rows: list[tuple[int, UUID]]) -> list[tuple[int, Record]]:
    findings = disclosure.look_up(caller, {uuid for _, uuid in rows}) if rows else {}
    return [(policy, record) for policy, uuid in rows if (record := findings[uuid].record)]


def _matching(wanted: UUID | Target | None) -> Q:
    """An id, or a host: the policies on it and beneath it, and the domain-wide ones above it."""
    if wanted is None:
        return Q()
    if isinstance(wanted, UUID):
        return Q(uuid=wanted)
    domain = sites.domain_key(wanted.host)
    return sites.within(domain) | Q(site__in=sites.covering_keys(domain))
