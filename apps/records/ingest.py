"""Takes in a crawler's batch of records. One bad line never blocks the rest."""

import codecs
import re
from datetime import UTC, datetime, timedelta
from uuid import UUID

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core.fields import canonical_address
from apps.core.problems import TooLarge
from apps.crawlers.models import CrawlerClass
from apps.records import retention, reuse, store
from apps.records.store import NewRecord
from apps.records.targets import spelling, target_hash
from apps.tenants import sites
from ucap.urls import parse_target
from ucap.wire import MAX_BATCH_RECORDS, REQUEST_ID_PATTERN, IngestReply, RecordLine, Rejection

# The SDK corrects its clock to ours; this allows for a client that does not, in the wrong time zone.
MAX_CLOCK_LEAD = timedelta(days=1)

_CLASH = "Another request already has this request_uuid and timestamp."
_decode_line = msgspec.json.Decoder(RecordLine).decode
_is_request_id = re.compile(REQUEST_ID_PATTERN).match


@transaction.atomic
def ingest(crawler_class: CrawlerClass, body: bytes) -> IngestReply:
    lines = body.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\n", MAX_BATCH_RECORDS)
    if len(lines) > MAX_BATCH_RECORDS:
        raise TooLarge(f"A batch has at most {MAX_BATCH_RECORDS} lines.")
    now = timezone.now()
    earliest, latest = retention.oldest_known(), now + MAX_CLOCK_LEAD
    kept_names = settings.UCAP_KEPT_QUERY_NAMES

    numbered: list[tuple[int, NewRecord]] = []
    rejected: list[Rejection] = []
    for number, text in enumerate(lines, start=1):
        if not text or text.isspace():
            continue
        try:
            line = _decode_line(text)
            if not earliest < line.timestamp < latest:
                raise ValueError("The timestamp is past retention, or over a day in the future.")
            numbered.append((number, _record(line, kept_names)))
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            rejected.append(Rejection(number, str(error)[:200]))

    clashing = _store([record for _, record in numbered], crawler_class.name, now)
    clashes = [
        Rejection(number, _CLASH) for number, record in numbered if clashing and record[:4] in clashing
    ]
    return IngestReply(len(numbered) - len(clashes), sorted(rejected + clashes, key=lambda each: each.line))


def _store(records: list[NewRecord], crawler_class: str, now: datetime) -> set[tuple[object, ...]]:
    """Returns the id, time and target of each record whose id and time belong to another request."""
    first = {record[:2]: record for record in reversed(records)}
    clashes = store.add(list(first.values()), crawler_class, now)
    if len(first) < len(records):
        clashes += [record for record in records if first[record[:2]][2:4] != record[2:4]]
    if clashes:
        reuse.report((UUID(record.request_uuid), crawler_class) for record in clashes)
    return {record[:4] for record in clashes}


def _record(line: RecordLine, kept_names: frozenset[str]) -> NewRecord:
    request_uuid = line.request_uuid.lower()
    if not _is_request_id(request_uuid):
        raise ValueError("The request_uuid is not a version 4 UUID.")
    request_hex = request_uuid.replace("-", "")
    target = parse_target(line.url)
    return NewRecord(
        request_hex,
        line.timestamp.astimezone(UTC),
        sites.origin_key(target.origin),
        target_hash(request_hex, target),
        line.status,
        line.method.upper(),
        spelling(target, kept_names),
        f"{target.path}/",
        canonical_address(line.source_ip) if line.source_ip else "",
        line.job or "",
    )
