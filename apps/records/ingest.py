"""Parses and stores a crawler's batch of records. A bad line is rejected without affecting the rest."""

import codecs
import re
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core.api.fields import canonical_address
from apps.core.problems import TooLarge
from apps.crawlers import gaps
from apps.crawlers.models import CrawlerClass
from apps.records import retention, reuse, store
from apps.records.rejections import find_rejected_times
from apps.records.store import NewRecord
from apps.records.targets import get_spelling, hash_target
from apps.tenants import sites
from ucap.urls import parse_target
from ucap.wire import MAX_BATCH_RECORDS, REQUEST_ID_PATTERN, IngestReply, RecordLine, Rejection

# The SDK corrects its clock to ours; this allows for a client that does not, in the wrong time zone.
MAX_CLOCK_LEAD = timedelta(days=1)

_ID_CONFLICT = "Another request already has this request_uuid and timestamp."
_decode_line = msgspec.json.Decoder(RecordLine).decode
_is_request_id = re.compile(REQUEST_ID_PATTERN).match


class Batch(NamedTuple):
    """A parsed batch, ready to store."""

    # Each record is paired with its line number.
    records: list[tuple[int, NewRecord]]
    rejected: list[Rejection]
    days: set[date]
    rejected_times: list[datetime]


def ingest_batch(crawler_class: CrawlerClass, body: bytes) -> IngestReply:
    """Parse and store a batch in one call."""
    return store_batch(crawler_class, parse_batch(body))


def parse_batch(body: bytes) -> Batch:
    """Parse and validate the lines of a batch. It does not use the database."""
    kept_names = settings.UCAP_KEPT_QUERY_NAMES
    lines, rejected = _decode_lines(body, timezone.now())
    numbered: list[tuple[int, NewRecord]] = []
    for number, line in lines:
        try:
            numbered.append((number, _make_record(line, kept_names)))
        except ValueError as error:
            rejected.append(_make_rejection(number, error))
    days = {line.timestamp.date() for _, line in lines}
    return Batch(numbered, rejected, days, find_rejected_times(body, rejected))


@transaction.atomic(savepoint=False)
def store_batch(crawler_class: CrawlerClass, batch: Batch) -> IngestReply:
    """Store the valid records, report reused ids, and record a gap for the rejected lines."""
    (numbered, rejected, days, rejected_times), now = batch, timezone.now()
    if days and min(days) <= retention.get_record_cutoff().date():
        store.lock_expiry(shared=True)
    conflicts = set(store.insert_records([record for _, record in numbered], days, crawler_class.name, now))
    refused = (
        [Rejection(number, _ID_CONFLICT) for number, record in numbered if record in conflicts]
        if conflicts
        else []
    )
    if conflicts:
        reuse.report_reused_ids((UUID(record.request_uuid), crawler_class.name) for record in conflicts)
    gaps.create_incomplete_periods(rejected_times)
    return IngestReply(
        len(numbered) - len(refused), sorted(rejected + refused, key=lambda rejection: rejection.line)
    )


def _decode_lines(body: bytes, now: datetime) -> tuple[list[tuple[int, RecordLine]], list[Rejection]]:
    """Return the decoded lines with their numbers and with times in UTC, and the rejections."""
    texts = body.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\n", MAX_BATCH_RECORDS)
    if len(texts) > MAX_BATCH_RECORDS:
        raise TooLarge(f"A batch has at most {MAX_BATCH_RECORDS} lines.")
    earliest, latest = retention.get_tombstone_cutoff(), now + MAX_CLOCK_LEAD
    lines, rejected = [], []
    for number, text in enumerate(texts, start=1):
        if not text or text.isspace():
            continue
        try:
            line = _decode_line(text)
            if not earliest < line.timestamp < latest:
                raise ValueError("The timestamp is past retention, or over a day in the future.")
            line.timestamp = line.timestamp.astimezone(UTC)
            lines.append((number, line))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            rejected.append(_make_rejection(number, error))
    return lines, rejected


def _make_rejection(number: int, error: Exception) -> Rejection:
    return Rejection(number, str(error)[:200])


def _make_record(line: RecordLine, kept_names: frozenset[str]) -> NewRecord:
    request_uuid = line.request_uuid.lower()
    if not _is_request_id(request_uuid):
        raise ValueError("The request_uuid is not a version 4 UUID.")
    request_hex = request_uuid.replace("-", "")
    target = parse_target(line.url)
    return NewRecord(
        request_hex,
        line.timestamp,
        sites.origin_key(target.origin),
        hash_target(request_hex, target),
        line.status,
        line.method.upper(),
        get_spelling(target, kept_names),
        f"{target.path}/",
        canonical_address(line.source_ip) if line.source_ip else "",
        line.job or "",
    )
