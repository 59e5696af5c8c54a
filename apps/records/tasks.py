"""The periodic jobs of records.

New records are rolled up by `arrivals.roll_up_and_check`. Its job is `apps.exclusions.tasks.find_breaches`,
because the same pass checks them for breaches, and this app cannot import that check.
"""

from apps.core.jobs.scheduling import periodic
from apps.records import domain_rollups, retention, shipments, store


@periodic(seconds=300)
def expire_records() -> None:
    """Delete the records, tombstones and rollups that are past retention."""
    retention.delete_expired_records()


@periodic(seconds=120)
def sum_large_domains() -> None:
    """Start the daily sums of the claimed domains that have grown large."""
    domain_rollups.fill(retention.get_record_cutoff().date())


@periodic(seconds=300)
def index_records() -> None:
    """On PostgreSQL, build the indexes that stored days lack, and pack those of past days."""
    store.build_indexes(first_day=retention.get_record_cutoff().date())


@periodic(seconds=60)
def audit_shipments() -> None:
    """Write the audit entries for the batches of records that were shipped."""
    shipments.audit_past_periods()
