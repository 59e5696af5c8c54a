"""What staff may see of exclusions, blocks and breaches."""

from collections.abc import Collection, Iterable
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.pages.charts import Chart
from apps.core.problems import require_found
from apps.exclusions import rates
from apps.exclusions.access.querysets import all_exclusions, filter_by_status
from apps.exclusions.models import JOB, LIVE, PAUSE, Block, Breach, Policy
from apps.tenants import ownership, sites
from apps.tenants.models import Tenant
from ucap.urls import Target

MAX_IN_FORCE_SHOWN = 20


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


def list_blocks_for_incident(
    staff: StaffCaller, incident_uuid: UUID, case_uuids: Iterable[UUID], job: str
) -> list[Block]:
    """Return the blocks that name an incident or one of its cases, and the live ones of its job."""
    concerned = Q(incident_uuid=incident_uuid) | Q(case_uuid__in=case_uuids)
    if job:
        concerned |= Q(policy__in=Policy.objects.filter(site="", job=job, status__in=LIVE))
    return list(list_blocks(staff).filter(concerned).order_by("-created_at"))


def list_policies_in_force(
    staff: StaffCaller, origins: Collection[str], classes: Collection[str], jobs: Collection[str]
) -> list[Policy]:
    """Return the widest of the live policies, whoever made them, on these origins, classes or jobs."""
    staff.require_permission(StaffPermission.READ)
    keys = {key for origin in origins if origin for key in sites.covering_keys(sites.origin_key(origin))}
    siteless = Q(scope_type=PAUSE, crawler_class__in=classes) | Q(scope_type=JOB, job__in=jobs)
    policies = Policy.objects.filter(Q(site__in=keys) | Q(siteless, site=""))
    return list(filter_by_status(policies, LIVE).order_by("path", "pattern", "pk")[:MAX_IN_FORCE_SHOWN])


def build_rate_chart_for_staff(staff: StaffCaller, policy: Policy) -> Chart:
    """Return the chart of a limit's real rate."""
    staff.require_permission(StaffPermission.READ)
    start = rates.get_chart_start()
    spans = rates.list_spans(policy, start, timezone.now() + rates.MINUTE)
    return rates.build_chart(policy, spans, start, start)


def find_counterpart(staff: StaffCaller, policy: Policy) -> Policy | None:
    """Return the live block with the same scope as an exclusion, or the other way round."""
    staff.require_permission(StaffPermission.READ)
    same = Policy.objects.filter(
        site=policy.site, scope_type=policy.scope_type, path=policy.path, pattern=policy.pattern
    )
    return filter_by_status(same, LIVE).filter(by_operator=not policy.by_operator).first()


def list_breaches_for_staff(staff: StaffCaller) -> QuerySet[Breach]:
    staff.require_permission(StaffPermission.READ)
    return Breach.objects.select_related("policy")


def _build_search_filter(query: UUID | Target | None) -> Q:
    """Match an id, or a host: the policies on it and beneath it, and the domain-wide ones above it."""
    if query is None:
        return Q()
    if isinstance(query, UUID):
        return Q(uuid=query)
    domain = sites.domain_key(query.host)
    return sites.within(domain) | Q(site__in=sites.covering_keys(domain))
