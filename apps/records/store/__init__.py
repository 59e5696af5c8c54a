"""The record store. Every query on records and tombstones is here, so that it can move to another engine."""

from apps.records.store.days import (
    DAY,
    expire_records,
    expire_tombstones,
    has_any_before,
    hold_off_expiry,
    midnight,
    take_turn,
)
from apps.records.store.rows import NewRecord, add, by_id, redact, traces_by_id
from apps.records.store.scans import TICK, Span
from apps.records.store.search import count_outcomes, latest_paths, newest, origins_within, totals_of_job

__all__ = [
    "DAY",
    "TICK",
    "NewRecord",
    "Span",
    "add",
    "by_id",
    "count_outcomes",
    "expire_records",
    "expire_tombstones",
    "has_any_before",
    "hold_off_expiry",
    "latest_paths",
    "midnight",
    "newest",
    "origins_within",
    "redact",
    "take_turn",
    "totals_of_job",
    "traces_by_id",
]
