"""What a tenant, staff and the public may see of policies. A block is never among a tenant's."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.crawlers import gaps, instances
from apps.crawlers.models import CrawlerClass, Instance
from apps.exclusions import feed, restores
from apps.exclusions.models import LIVE, PAUSE, Block, Breach, Policy, Status, list_covering_paths
from apps.records import disclosure
from apps.records.models import Record
from apps.tenants import ownership, sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission, Tenant
from ucap.urls import Target

MAX_BREACHES_SHOWN = 100
# Under another owner's domain-wide exclusion, each of the caller's sites needs its own search, so their
# number is limited.
MAX_SITES_SEARCHED = 10


def visible_policies(caller: SiteCaller) -> QuerySet[Policy]:
    """Return the exclusions on the caller's sites, whoever made them, and live domain-wide ones above them."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    reach = OwnedSites(caller)
    parent_domains = {domain for part in reach.keys for domain in sites.covering_keys(part)[1:]}
    # Fetched apart: there are seldom any, and without them one site's list is read in its index's order.
    binding = list(
        filter_by_status(all_exclusions().filter(site__in=parent_domains), LIVE).values_list("pk", flat=True)
    )
    return all_exclusions().filter(reach.as_q() | Q(pk__in=binding))


def filter_by_status(policies: QuerySet[Policy], wanted: Collection[str]) -> QuerySet[Policy]:
    """Most policies are active, but SQLite does not know that, and would start from the index of statuses."""
    if Status.ACTIVE in wanted:
        return policies.exclude(status__in=[status for status in Status if status not in wanted])
    return policies.filter(status__in=wanted)


def get_policy(caller: SiteCaller, uuid: UUID) -> Policy:
    """Return an exclusion that is on one of the caller's sites, or is live and covers one."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    policy = require_found(all_exclusions().filter(uuid=uuid).first())
    covers_own_site = (
        sites.is_domain(policy.site)
        and policy.is_live
        and any(sites.covers(policy.site, part) for part in OwnedSites(caller).keys)
    )
    return require_found(policy if covers_own_site or caller.filter_owned([policy.site]) else None)


def list_site_keys(caller: SiteCaller) -> list[str]:
    """Return the keys of the caller's sites, sorted."""
    return sorted(OwnedSites(caller).keys)


def list_covering_policies(caller: SiteCaller, target: Target) -> list[Policy]:
    """Return the live exclusions that stop requests for a URL on one of the caller's sites."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    site = sites.origin_key(target.origin)
    caller.require_site(site)
    candidates = all_exclusions().filter(
        site__in=sites.covering_keys(site), path__in=list_covering_paths(target.path)
    )
    return [policy for policy in candidates if policy.is_live and policy.scope.covers(target)]


def visible_breaches(caller: SiteCaller, policy: Policy) -> list[Record]:
    """Return the records of the policy's latest breaches that the caller may see."""
    return [record for _, record in _keep_visible(caller, _list_latest_breaches([policy]))]


def list_breached_policy_ids(caller: SiteCaller, policies: Collection[Policy]) -> set[int]:
    """Return the primary keys of those policies that have a breach which the caller may see."""
    # Each policy's last breach is included too, so that many breaches of one cannot hide another's.
    last = Breach.objects.filter(policy=OuterRef("pk")).order_by("-timestamp").values("request_uuid")[:1]
    listed = Policy.objects.filter(pk__in=[policy.pk for policy in policies])
    last_breaches = [(policy, uuid) for policy, uuid in listed.values_list("pk", Subquery(last)) if uuid]
    return {policy for policy, _ in _keep_visible(caller, last_breaches + _list_latest_breaches(policies))}


def list_claims_hiding_breaches(caller: SiteCaller, policies: Collection[Policy]) -> list[Claim]:
    """Return the caller's suspended claims that these policies apply to. Their records cannot be read."""
    keys = {policy.site for policy in policies}
    return [
        claim
        for claim in OwnedSites(caller).claims().filter(absent_since__isnull=False).order_by("site")
        if any(sites.intersection(claim.site, key) for key in keys)
    ]


def list_last_requests(caller: SiteCaller, policy: Policy) -> list[Record] | None:
    """Return the newest request in the policy's scope since it became active, as a list of one or none.

    Return None if the caller cannot read all the records needed to say.
    """
    if caller.filter_owned([policy.site]):
        keys = [policy.site]
    else:
        keys = [key for key in list_site_keys(caller) if sites.covers(policy.site, key)]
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


def list_exclusions_for_staff(staff: StaffCaller, query: UUID | Target | None = None) -> QuerySet[Policy]:
    """Return all exclusions, or those that match an id or a host."""
    staff.require_permission(StaffPermission.READ)
    return all_exclusions().filter(_build_search_filter(query)).select_related("author")


def get_policy_for_staff(staff: StaffCaller, uuid: UUID) -> Policy:
    return require_found(list_exclusions_for_staff(staff, uuid).first())


def find_site_owner(staff: StaffCaller, policy: Policy) -> Tenant | None:
    """Return the organisation that now owns the policy's site, if any does."""
    staff.require_permission(StaffPermission.READ)
    claim = ownership.find_holder(policy.site)
    return claim.tenant if claim else None


def list_blocks(staff: StaffCaller, query: UUID | Target | None = None) -> QuerySet[Block]:
    """Return all blocks, or those that match an id or a host."""
    staff.require_permission(StaffPermission.READ)
    blocks = Block.objects.select_related("policy", "created_by", "lifted_by")
    return blocks.filter(policy__in=Policy.objects.filter(_build_search_filter(query))) if query else blocks


def get_block(staff: StaffCaller, uuid: UUID) -> Block:
    return require_found(list_blocks(staff, uuid).first())


def list_blocks_for_case(staff: StaffCaller, case_uuid: UUID) -> list[Block]:
    """Return the blocks that name a case, newest first."""
    return list(list_blocks(staff).filter(case_uuid=case_uuid).order_by("-created_at"))


def find_counterpart(staff: StaffCaller, policy: Policy) -> Policy | None:
    """Return the live block with the same scope as an exclusion, or the other way round."""
    staff.require_permission(StaffPermission.READ)
    same = Policy.objects.filter(site=policy.site, scope_type=policy.scope_type, path=policy.path)
    return filter_by_status(same, LIVE).filter(by_operator=not policy.by_operator).first()


def list_breaches_for_staff(staff: StaffCaller) -> QuerySet[Breach]:
    staff.require_permission(StaffPermission.READ)
    return Breach.objects.select_related("policy")


def list_paused_classes() -> dict[str, datetime | None]:
    """Return each paused crawler class and when its pause became active.

    Anyone may see this. A pending pause is left out, or a site could take a real request for a forged one.
    """
    pauses = Policy.objects.filter(site="", scope_type=PAUSE, status=Status.ACTIVE)
    return dict(pauses.order_by("crawler_class").values_list("crawler_class", "active_since"))


def all_exclusions() -> QuerySet[Policy]:
    return Policy.objects.filter(by_operator=False)


def _list_latest_breaches(policies: Collection[Policy]) -> list[tuple[int, UUID]]:
    latest = Breach.objects.filter(policy__in=policies).order_by("-timestamp")[:MAX_BREACHES_SHOWN]
    return list(latest.values_list("policy", "request_uuid"))


def _keep_visible(caller: SiteCaller, rows: list[tuple[int, UUID]]) -> list[tuple[int, Record]]:
    """Turn (policy id, request id) pairs into (policy id, record), for the records the caller may see."""
    findings = disclosure.look_up(caller, {uuid for _, uuid in rows}) if rows else {}
    return [(policy, record) for policy, uuid in rows if (record := findings[uuid].record)]


def _build_search_filter(query: UUID | Target | None) -> Q:
    """Match an id, or a host: the policies on it and beneath it, and the domain-wide ones above it."""
    if query is None:
        return Q()
    if isinstance(query, UUID):
        return Q(uuid=query)
    domain = sites.domain_key(query.host)
    return sites.within(domain) | Q(site__in=sites.covering_keys(domain))


# An instance counts as silent after about ten missed syncs.
SILENT_AFTER = timedelta(seconds=10)
GAPS_SHOWN = 10


@dataclass(frozen=True)
class FleetSummary:
    """The figures on the staff's fleet page."""

    feed_version: int
    leased: int
    behind: int
    silent: int
    silent_before: datetime
    # The age, when it was reported, of the oldest record that an instance has yet to ship.
    ingest_lag_seconds: int
    by_software: list[tuple[tuple[str, str], int]]
    propagating: int
    leases_unknown_until: datetime | None
    gaps: list[gaps.Gap]
    earlier_gaps: int


def list_leased_instances(staff: StaffCaller) -> QuerySet[Instance]:
    """Return the instances that hold a lease."""
    staff.require_permission(StaffPermission.READ)
    return instances.list_leased().select_related("token__crawler_class")


def get_fleet_summary(staff: StaffCaller) -> FleetSummary:
    version, silent_before = feed.get_newest_version(), timezone.now() - SILENT_AFTER
    columns = ("token__crawler_class__name", "software", "acknowledged", "last_sync_at", "unshipped_since")
    rows = list(list_leased_instances(staff).values_list(*columns))
    lags = [(synced - oldest).total_seconds() for *_, synced, oldest in rows if oldest]
    all_gaps = gaps.list_gaps()
    return FleetSummary(
        feed_version=version,
        leased=len(rows),
        behind=sum(row[2] < version for row in rows),
        silent=sum(row[3] < silent_before for row in rows),
        silent_before=silent_before,
        ingest_lag_seconds=round(max([0, *lags])),
        by_software=sorted(Counter(row[:2] for row in rows).items()),
        propagating=Policy.objects.filter(status__in=[Status.PENDING, Status.REVOKING]).count(),
        leases_unknown_until=restores.find_unknown_leases_end(),
        gaps=all_gaps[::-1][:GAPS_SHOWN],
        earlier_gaps=max(0, len(all_gaps) - GAPS_SHOWN),
    )


def get_class_coverage() -> dict[str, bool]:
    """Return each crawler class's name, and whether exclusions cover it."""
    return dict(CrawlerClass.objects.order_by("name").values_list("name", "covered"))


def list_uncovered_classes() -> list[str]:
    """Return the names of the crawler classes that no exclusion stops."""
    return [name for name, covered in get_class_coverage().items() if not covered]
