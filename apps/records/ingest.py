"""Takes in a crawler's batch of records. One bad line never blocks the rest."""

import codecs
import re
from datetime import UTC, timedelta
from functools import lru_cache

import msgspec
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core.fields import canonical_address
from apps.core.problems import TooLarge
from apps.crawlers.models import CrawlerClass
from apps.records import retention, store
from apps.records.models import Arrival
from apps.records.store import NewRecord
from apps.records.targets import redact, target_hash
from apps.tenants import sites
from ucap.urls import parse_target
from ucap.wire import MAX_BATCH_RECORDS, REQUEST_ID_PATTERN, IngestReply, RecordLine, Rejection

# The SDK corrects its clock to ours; this allows for a client that does not, in the wrong time zone.
MAX_CLOCK_LEAD = timedelta(days=1)

_CLASH = "Another request already has this request_uuid and timestamp."
_decode_line = msgspec.json.Decoder(RecordLine).decode
_is_request_id = re.compile(REQUEST_ID_PATTERN).match
_address = lru_cache(maxsize=4096)(canonical_address)


@transaction.atomic
def ingest(crawler_class: CrawlerClass, body: bytes) -> IngestReply:
    lines = body.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\n", MAX_BATCH_RECORDS)
    if len(lines) > MAX_BATCH_RECORDS:
        raise TooLarge(f"A batch has at most {MAX_BATCH_RECORDS} lines.")
    now = timezone.now()
    earliest, latest = retention.oldest_known(), now + MAX_CLOCK_LEAD
    kept_names = settings.UCAP_KEPT_QUERY_NAMES

    numbered: list[tuple[int, NewRecord]] = []
    distinct: dict[tuple[object, ...], NewRecord] = {}
    rejected: list[Rejection] = []
    for number, text in enumerate(lines, start=1):
        if not text or text.isspace():
            continue
        try:
            line = _decode_line(text)
            if not earliest < line.timestamp < latest:
                raise ValueError("The timestamp is past retention, or over a day in the future.")
            record = _record(line, kept_names)
            if distinct.setdefault(record[:2], record)[2:4] != record[2:4]:
                raise ValueError(_CLASH)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            rejected.append(Rejection(number, str(error)[:200]))
        else:
            numbered.append((number, record))

    clashes = {record[:2] for record in store.add(list(distinct.values()), crawler_class.name, now)}
    clashed = (
        [Rejection(number, _CLASH) for number, record in numbered if record[:2] in clashes] if clashes else []
    )
    if distinct:
        Arrival.objects.create(
            request_uuids=bytes.fromhex("".join(record[0] for record in distinct.values()))
        )
    return IngestReply(
        len(numbered) - len(clashed), sorted(rejected + clashed, key=lambda rejection: rejection.line)
    )


def _record(line: RecordLine, kept_names: frozenset[str]) -> NewRecord:
    request_uuid = line.request_uuid.lower()
    if not _is_request_id(request_uuid):
        raise ValueError("The request_uuid is not a version 4 UUID.")
    request_hex = request_uuid.replace("-", "")
    target = parse_target(line.url)
    if line.source_ip and len(line.source_ip) > 64:
        raise ValueError("The source_ip is not an address.")
    return NewRecord(
        request_hex,
        line.timestamp.astimezone(UTC),
        sites.origin_key(target.origin),
        target_hash(request_hex, target),
        line.status,
        line.method.upper(),
        redact(target, kept_names),
        f"{target.path}/",
        _address(line.source_ip) if line.source_ip else "",
        line.job or "",
    )
