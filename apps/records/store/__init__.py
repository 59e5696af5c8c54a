"""The record store. Every query on records and tombstones is here, so that it can move to another engine."""

from apps.records.store.days import (
    DAY,
    delete_expired_tombstones,
    has_any_before,
    lock_expiry,
    lock_maintenance,
    midnight,
    replace_with_tombstones,
)
from apps.records.store.reindexing import build_indexes
from apps.records.store.rows import (
    NewRecord,
    find_repeated_ids,
    insert_records,
    list_records_by_id,
    list_traces_by_id,
    redact_record,
)
from apps.records.store.search import (
    count_job_requests,
    count_latest_paths,
    count_outcomes,
    list_most_requested_paths,
    list_newest_records,
    list_newest_times,
    list_records_with_paths,
    search_paths,
)
from apps.records.store.spans import MICROSECOND, Span, SpansBySite

__all__ = [
    "DAY",
    "MICROSECOND",
    "NewRecord",
    "Span",
    "SpansBySite",
    "build_indexes",
    "count_job_requests",
    "count_latest_paths",
    "count_outcomes",
    "delete_expired_tombstones",
    "find_repeated_ids",
    "has_any_before",
    "insert_records",
    "list_most_requested_paths",
    "list_newest_records",
    "list_newest_times",
    "list_records_by_id",
    "list_records_with_paths",
    "list_traces_by_id",
    "lock_expiry",
    "lock_maintenance",
    "midnight",
    "redact_record",
    "replace_with_tombstones",
    "search_paths",
]
