"""What the log check pages share."""

from apps.cases.limits import MAX_REQUEST_IDS
from apps.logchecks import limits

# The limits that the pages state.
LIMITS = {
    "megabytes": limits.MAX_FILE_BYTES // limits.MB,
    "lines": limits.MAX_KEPT_LINES,
    "hours": int(limits.KEPT_FOR.total_seconds()) // 3600,
    "checks_kept": limits.MAX_CHECKS_KEPT,
    "checks_a_day": limits.CHECKS.per_tenant,
    "cited": MAX_REQUEST_IDS,
}
