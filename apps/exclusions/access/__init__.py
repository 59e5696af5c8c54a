"""Every authorised read of policies, breaches and the state of the fleet."""

from apps.exclusions.access.fleet import GAPS_SHOWN, get_fleet_summary, list_leased_instances
from apps.exclusions.access.public import (
    get_class_coverage,
    list_paused_classes,
    list_uncovered_classes,
)
from apps.exclusions.access.querysets import filter_by_status
from apps.exclusions.access.site import (
    build_rate_chart,
    get_policy,
    list_breached_policy_ids,
    list_claims_hiding_breaches,
    list_covering_policies,
    list_last_requests,
    list_overlapping_policies,
    list_site_keys,
    list_stopping_policies,
    list_stricter_policies,
    visible_breaches,
    visible_policies,
)
from apps.exclusions.access.staff import (
    build_rate_chart_for_staff,
    find_counterpart,
    find_site_owner,
    get_block,
    get_policy_for_staff,
    list_blocks,
    list_blocks_for_case,
    list_blocks_for_incident,
    list_breaches_for_staff,
    list_exclusions_for_staff,
    list_policies_in_force,
)

__all__ = [
    "GAPS_SHOWN",
    "build_rate_chart",
    "build_rate_chart_for_staff",
    "filter_by_status",
    "find_counterpart",
    "find_site_owner",
    "get_block",
    "get_class_coverage",
    "get_fleet_summary",
    "get_policy",
    "get_policy_for_staff",
    "list_blocks",
    "list_blocks_for_case",
    "list_blocks_for_incident",
    "list_breached_policy_ids",
    "list_breaches_for_staff",
    "list_claims_hiding_breaches",
    "list_covering_policies",
    "list_exclusions_for_staff",
    "list_last_requests",
    "list_leased_instances",
    "list_overlapping_policies",
    "list_paused_classes",
    "list_policies_in_force",
    "list_site_keys",
    "list_stopping_policies",
    "list_stricter_policies",
    "list_uncovered_classes",
    "visible_breaches",
    "visible_policies",
]
