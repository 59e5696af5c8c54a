from uuid import UUID

from django.db.models import Q, QuerySet

from apps.accounts.access import StaffCaller, StaffPermission
from apps.core.problems import found
from apps.exclusions.models import LIVE, Block, Breach, Policy
from apps.records import disclosure
from apps.records.models import Record
from apps.tenants import sites
from apps.tenants.access import SiteCaller
from apps.tenants.reach import Reach

MAX_BREACHES_SHOWN = 100


def visible_policies(caller: SiteCaller) -> QuerySet[Policy]:
    """Those on the caller's sites, whoever wrote them, and live domain-wide ones that bind its sites."""
    reach = Reach(caller)
    above = {domain for _, part in reach.parts for domain in sites.covering(part)[1:]}
    return Policy.objects.filter(reach.owned_now() | Q(site__in=above, status__in=LIVE), by_operator=False)


def access_policy(caller: SiteCaller, uuid: UUID) -> Policy:
    policy = found(Policy.objects.filter(uuid=uuid, by_operator=False).first())
    binds_from_above = (
        sites.is_domain(policy.site)
        and policy.status in LIVE
        and any(sites.covers(policy.site, part) for _, part in Reach(caller).parts)
    )
    return found(policy if binds_from_above or caller.owned_among([policy.site]) else None)


def visible_breaches(caller: SiteCaller, policy: Policy) -> list[Record]:
    latest = Breach.objects.filter(policy=policy).order_by("-timestamp")[:MAX_BREACHES_SHOWN]
    findings = disclosure.look_up(caller, list(latest.values_list("request_uuid", flat=True)))
    return [finding.record for finding in findings.values() if finding.record]


def blocks_for_case(staff: StaffCaller, case_uuid: UUID) -> list[Block]:
    """Newest first. Each has a page at /staff/blocks/UUID."""
    staff.require_permission(StaffPermission.READ)
    blocks = Block.objects.filter(case_uuid=case_uuid).select_related("policy", "created_by")
    return list(blocks.order_by("-created_at"))
