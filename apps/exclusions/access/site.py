"""What an organisation may see of exclusions and their breaches. It never sees a block."""

from collections.abc import Collection
from datetime import datetime
from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from apps.core.pages.charts import Chart
from apps.core.problems import require_found
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import counters, rates
from apps.exclusions.access.public import get_class_coverage
from apps.exclusions.access.querysets import all_exclusions, filter_by_status
from apps.exclusions.models import LIVE, Breach, Policy, list_covering_paths
from apps.exclusions.record_matching import is_in_scope
from apps.records import disclosure
from apps.records.models import Record
from apps.tenants import ownership, sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission
from ucap.urls import Target

MAX_BREACHES_SHOWN = 100
MAX_OVERLAPS_SHOWN = 10
# Under another owner's domain-wide exclusion, each of the caller's sites needs its own search, so their
# number is limited.
MAX_SITES_SEARCHED = 10
# No index finds the requests that match a pattern, so only this many of the newest are tried.
MAX_RECORDS_TRIED = 2000


def visible_policies(caller: SiteCaller) -> QuerySet[Policy]:
    """Return all exclusions on the caller's sites, and the live domain-wide ones above them."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    reach = OwnedSites(caller)
    parent_domains = {domain for part in reach.keys for domain in sites.covering_keys(part)[1:]}
    # This is a separate query because it is nearly always empty. The list then needs no OR, and is read in
    # the order of its index.
    binding = list(
        filter_by_status(all_exclusions().filter(site__in=parent_domains), LIVE).values_list("pk", flat=True)
    )
    return all_exclusions().filter(reach.as_q() | Q(pk__in=binding))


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
    """Return the live exclusions and limits that cover a URL on one of the caller's sites."""
    caller.require_permission(Permission.READ_EXCLUSIONS)
    site = sites.origin_key(target.origin)
    caller.require_site(site)
    candidates = all_exclusions().filter(
        site__in=sites.covering_keys(site), path__in=list_covering_paths(target.path)
    )
    return [policy for policy in candidates if policy.is_live and policy.scope.covers(target)]


def list_stopping_policies(caller: SiteCaller, keys: Collection[str]) -> list[Policy]:
    """Return live exclusions that together cover all of these sites, or none if any part is left open."""
    covered = [name for name, is_covered in get_class_coverage().items() if is_covered]
    whole = filter_by_status(visible_policies(caller), LIVE).filter(
        path="",
        pattern="",
        requests_per_minute=0,
        replaced_by=None,
        crawler_class__in=[ALL_CLASSES, *covered] if len(covered) == 1 else [ALL_CLASSES],
    )
    by_site = {policy.site: policy for policy in whole}
    widest = [next(filter(None, map(by_site.get, reversed(sites.covering_keys(key)))), None) for key in keys]
    return list(dict.fromkeys(filter(None, widest))) if all(widest) else []


def list_overlapping_policies(caller: SiteCaller, policy: Policy) -> list[Policy]:
    """Return some of the other live exclusions that cover all, or a part, of what this one does."""
    wider = Q(site__in=sites.covering_keys(policy.site), path__in=list_covering_paths(policy.path))
    narrower = sites.within(policy.site) & (Q(path=policy.path) | Q(path__startswith=f"{policy.path}/"))
    others = filter_by_status(visible_policies(caller), LIVE).exclude(pk=policy.pk)
    return list(others.filter(wider | narrower).order_by("site", "path")[:MAX_OVERLAPS_SHOWN])


def list_stricter_policies(caller: SiteCaller, limit: Policy) -> list[Policy]:
    """Return some of the live exclusions and lower limits that cover all that a limit does."""
    stricter = filter_by_status(visible_policies(caller), LIVE).filter(
        site__in=sites.covering_keys(limit.site),
        path__in=list_covering_paths(limit.path),
        pattern__in=["", limit.pattern],
        requests_per_minute__lt=limit.requests_per_minute,
        replaced_by=None,
    )
    return list(stricter.order_by("requests_per_minute")[:MAX_OVERLAPS_SHOWN])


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
    if (keys := _list_readable_keys(caller, policy)) is None:
        return None
    count = MAX_RECORDS_TRIED if policy.pattern else 1
    records = _search(caller, policy, keys, policy.active_since, count)
    last = [record for record in records if is_in_scope(record, policy)][:1]
    return last if last or len(records) < count else None


def build_rate_chart(caller: SiteCaller, policy: Policy) -> Chart | None:
    """Return the chart of a limit's real rate, or None if the caller cannot read the records for it."""
    caller.require_permission(Permission.READ_REQUESTS)
    if (keys := _list_readable_keys(caller, policy)) is None:
        return None
    for other in counters.list_counted_limits(policy)[1:]:
        keys += _list_readable_keys(caller, other) or []
    start = rates.get_chart_start()
    spans = [span for span in disclosure.list_readable_spans(caller, keys) if span.until > start]
    known_since = min((span.since for span in spans if span.site in keys), default=start)
    return rates.build_chart(policy, spans, start, known_since)


def _list_readable_keys(caller: SiteCaller, policy: Policy) -> list[str] | None:
    """Return the caller's sites that the policy applies to, or None unless all their records can be read."""
    if caller.filter_owned([policy.site]):
        keys = [policy.site]
    else:
        keys = [key for key in list_site_keys(caller) if sites.covers(policy.site, key)]
    if len(keys) > MAX_SITES_SEARCHED:
        return None
    holders = ownership.Ownership(keys)
    return keys if all(caller.owns(key, holders.holder(key), in_good_standing=True) for key in keys) else None


def _search(
    caller: SiteCaller, policy: Policy, keys: list[str], since: datetime | None, count: int
) -> list[Record]:
    """Return the newest records of these sites beneath the policy's path, newest first."""
    records = {
        record.pk: record
        for key in keys
        for record in disclosure.search(caller, None, count, site=key, since=since, path_prefix=policy.path)
    }
    return sorted(records.values(), key=lambda record: record.timestamp, reverse=True)[:count]


def _list_latest_breaches(policies: Collection[Policy]) -> list[tuple[int, UUID]]:
    latest = Breach.objects.filter(policy__in=policies).order_by("-timestamp")[:MAX_BREACHES_SHOWN]
    return list(latest.values_list("policy", "request_uuid"))


def _keep_visible(caller: SiteCaller, rows: list[tuple[int, UUID]]) -> list[tuple[int, Record]]:
    """Turn (policy id, request id) pairs into (policy id, record), for the records the caller may see."""
    findings = disclosure.look_up(caller, {uuid for _, uuid in rows}) if rows else {}
    return [(policy, record) for policy, uuid in rows if (record := findings[uuid].record)]
