"""Lets the sample run actions in the past."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from django.utils import timezone


def ago(**period: float) -> datetime:
    """Return the real time minus a `timedelta`'s keyword arguments."""
    return datetime.now(UTC) - timedelta(**period)


@contextmanager
def at(moment: datetime) -> Iterator[None]:
    """Make `timezone.now()` start at `moment`, and advance a microsecond with each call."""
    ticks = (moment + timedelta(microseconds=tick) for tick in count())
    with mock.patch.object(timezone, "datetime", type("Past", (), {"now": lambda tz: next(ticks)})):
        yield
