"""Finds the times of the lines that ingest rejected.

Each was a real request, so its time is published as a gap.
"""

import codecs
from datetime import datetime

import msgspec
from django.utils import timezone

from apps.records import retention
from ucap.wire import Instant, Rejection


class _TimedLine(msgspec.Struct):
    timestamp: Instant


def find_rejected_times(body: bytes, rejected: list[Rejection]) -> list[datetime]:
    """Return the times of the rejected lines that are within retention.

    A line with no believable time gets that of the line before it, else the batch's first, else now.
    """
    if not rejected:
        return []
    now, numbers, lost = timezone.now(), {rejection.line for rejection in rejected}, []
    times = [_read_time(line, now) for line in body.removeprefix(codecs.BOM_UTF8).rstrip().split(b"\n")]
    latest = next(filter(None, times), now)
    for number, time in enumerate(times, start=1):
        latest = time or latest
        if number in numbers:
            lost.append(latest)
    oldest = retention.get_record_cutoff()
    return [time for time in lost if time > oldest]


def _read_time(line: bytes, now: datetime) -> datetime | None:
    try:
        timestamp = msgspec.json.decode(line, type=_TimedLine).timestamp
    except (ValueError, msgspec.DecodeError, RecursionError):
        return None
    return timestamp if timestamp <= now else None
