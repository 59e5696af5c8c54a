"""Finds breaches: checks new records against the policies that were active when the requests were sent."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.database import locks
from apps.core.http.urls import absolute_url
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import events, rates
from apps.exclusions.access import list_uncovered_classes
from apps.exclusions.models import Breach, BreachNotice, Policy, list_covering_paths
from apps.exclusions.record_matching import is_in_scope
from apps.records.models import Record
from apps.records.queue import QueuedRecord
from apps.tenants import notices, sites
from apps.tenants.ownership import Ownership
from ucap.scopes import PolicySet, Scope, ScopeType
from ucap.urls import parse_target

# A crawler sets its clock by ours to within a round trip, so a record this close to an edge proves nothing.
CLOCK_TOLERANCE = timedelta(seconds=2)
# A broken crawler breaches a policy with every request, so at most one mail a day is sent about it.
NOTICE_INTERVAL = timedelta(days=1)
# Up to this many, reading all of a site's policies is cheaper than a query for its paths.
FEW_POLICIES = 20
PATHS_PER_QUERY = 1000
# This is over three minutes at the highest rate that a limit can have.
MAX_RECORDS_COMPARED = 20_000


def record_breaches(records: list[QueuedRecord]) -> None:
    """Store a `Breach` for each record and policy that it violates, and notify staff and the site's owner."""
    covering = {site: sites.covering_keys(site) for site in {record.site for record in records}}
    policies: dict[str, list[Policy]] = defaultdict(list)
    scopes = PolicySet()
    in_force = Policy.objects.filter(active_since__isnull=False).exclude(
        active_until__lt=min((record.timestamp for record in records), default=timezone.now())
    )
    for policy in _list_candidate_policies(in_force, records, covering):
        policies[policy.site].append(policy)
        # This only finds the candidates, so a pattern is added as the prefix that holds it.
        scopes.add(policy.pk, Scope(ScopeType(policy.scope_type), policy.origin, policy.path))
    exempt = list_uncovered_classes()

    breaches: dict[Policy, list[Record]] = defaultdict(list)
    for policy in in_force.filter(site=""):
        breaches[policy] = [
            record.to_model()
            for record in records
            if _was_in_force(record, policy)
            and (policy.is_pause or (record.job == policy.job and record.crawler_class not in exempt))
        ]
    concerned = {site for site, keys in covering.items() if not policies.keys().isdisjoint(keys)}
    for queued in records:
        if queued.site not in concerned or queued.crawler_class in exempt:
            continue
        if not scopes.covers(parse_target(sites.origin_of(queued.site))._replace(path=queued.path[:-1])):
            continue
        record = queued.to_model()
        for key in covering[record.site]:
            for policy in policies.get(key, ()):
                if _was_in_force(record, policy) and is_in_scope(record, policy):
                    breaches[policy].append(record)
    # Workers take turns to report a policy's breaches, and lock in one order so that they cannot deadlock.
    for policy in sorted(filter(breaches.get, breaches), key=lambda policy: policy.pk):
        locks.lock_until_commit(f"breaches-{policy.pk}")
        offending = breaches[policy]
        _report_breaches(policy, _find_excess_around(policy, offending) if policy.is_limit else offending)


def _find_excess_around(policy: Policy, new: list[Record]) -> list[Record]:
    """Return the requests that were over a limit at about the time of these, whichever batch they came in."""
    times = [record.timestamp for record in new]
    since, until = min(times) - rates.MINUTE, max(times) + rates.MINUTE
    stored = rates.filter_counted(
        policy, rates.list_stored_records(policy, since, until, MAX_RECORDS_COMPARED)
    )
    # Known breaches are left out, or their neighbours would be blamed for them too.
    known = Breach.objects.filter(policy=policy, timestamp__range=(since, until))
    blamed = set(known.values_list("request_uuid", flat=True))
    records = {record.request_uuid: record for record in (*stored, *new) if _was_in_force(record, policy)}
    return rates.find_excess(policy, [record for uuid, record in records.items() if uuid not in blamed])


def _list_candidate_policies(
    policies: QuerySet[Policy], records: list[QueuedRecord], covering: dict[str, list[str]]
) -> Iterator[Policy]:
    """Yield every policy that could cover one of the records, and as few others as is cheap."""
    keys = {key for chain in covering.values() for key in chain}
    counts = dict(Policy.objects.filter(site__in_many=keys).values_list("site").annotate(Count("site")))
    yield from policies.filter(site__in_many={key for key, count in counts.items() if count <= FEW_POLICIES})
    for key in (key for key, count in counts.items() if count > FEW_POLICIES):
        requested = {record.path[:-1] for record in records if key in covering[record.site]}
        paths = list({prefix for path in requested for prefix in list_covering_paths(path)})
        for start in range(0, len(paths), PATHS_PER_QUERY):
            yield from policies.filter(site=key, path__in=paths[start : start + PATHS_PER_QUERY])


def _was_in_force(record: Record | QueuedRecord, policy: Policy) -> bool:
    """Return whether the policy was certainly active for the record's class when the request was sent."""
    return (
        policy.crawler_class in (ALL_CLASSES, record.crawler_class)
        and policy.active_since is not None
        and policy.active_since + CLOCK_TOLERANCE < record.timestamp
        and (policy.active_until is None or record.timestamp < policy.active_until - CLOCK_TOLERANCE)
    )


@transaction.atomic
def _report_breaches(policy: Policy, records: list[Record]) -> None:
    """Store and audit one policy's new breaches, and send the notices that are due."""
    known = Breach.objects.filter(policy=policy)
    seen = set(
        known.filter(request_uuid__in=[record.request_uuid for record in records]).values_list(
            "request_uuid", flat=True
        )
    )
    new = list(
        {record.request_uuid: record for record in records if record.request_uuid not in seen}.values()
    )
    if not new:
        return
    Breach.objects.bulk_create(
        Breach(policy=policy, request_uuid=record.request_uuid, timestamp=record.timestamp) for record in new
    )
    audit.record(
        audit.SYSTEM,
        audit.Event.BREACH_FOUND,
        policy.uuid,
        tenant=policy.author_id,
        requests=len(new),
        **policy.audit_details,
    )
    if _record_notice_if_due(policy, None):
        notify_staff(StaffPermission.WORK_CASES, "staff_breach", policy=policy, records=new[:10])
        url = absolute_url("staff:block" if policy.by_operator else "staff:exclusion", policy.uuid)
        classes = ", ".join(sorted({record.crawler_class for record in new}))
        announce_to_staff(StaffEventType.BREACH, policy.uuid, url, requests=len(new), crawler_class=classes)
    if policy.by_operator:
        return
    ownership = Ownership(record.site for record in new)
    owners = {
        claim.tenant_id: claim
        for record in new
        if (claim := ownership.holder(record.site))
        and claim == ownership.holder_at(record.site, record.timestamp)
    }
    for claim in owners.values():
        if _record_notice_if_due(policy, claim.tenant_id):
            notices.notify(claim.tenant, events.ExclusionBreached(policy))


def _record_notice_if_due(policy: Policy, tenant_id: UUID | None) -> bool:
    """Return whether a notice to the tenant (None for staff) is due, and if so record it as sent."""
    now = timezone.now()
    notices_sent = BreachNotice.objects.filter(Q(tenant=tenant_id), policy=policy)
    if notices_sent.filter(sent_at__gt=now - NOTICE_INTERVAL).exists():
        return False
    if not notices_sent.update(sent_at=now):
        BreachNotice.objects.create(policy=policy, tenant_id=tenant_id, sent_at=now)
    return True
