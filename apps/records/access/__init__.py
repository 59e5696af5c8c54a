"""Every authorised read of records and traffic. `disclosure` has the rule for who may see a record."""

from apps.records.access.auditing import audit_staff_read
from apps.records.access.site import (
    MAX_SITES_TOGETHER,
    Overview,
    get_overview,
    list_claims_added_after,
    list_periods,
    list_site_keys,
    list_unlocks,
    look_up_request,
)
from apps.records.access.staff import (
    JobOriginTotals,
    get_traffic_chart,
    list_job_origins,
    list_reused_ids,
    look_up_request_for_staff,
    search_records_for_staff,
)

__all__ = [
    "MAX_SITES_TOGETHER",
    "JobOriginTotals",
    "Overview",
    "audit_staff_read",
    "get_overview",
    "get_traffic_chart",
    "list_claims_added_after",
    "list_job_origins",
    "list_periods",
    "list_reused_ids",
    "list_site_keys",
    "list_unlocks",
    "look_up_request",
    "look_up_request_for_staff",
    "search_records_for_staff",
]
