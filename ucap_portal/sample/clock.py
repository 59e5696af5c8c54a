from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from django.utils import timezone


def ago(**period: float) -> datetime:
    return datetime.now(UTC) - timedelta(**period)


@contextmanager
def at(moment: datetime) -> Iterator[None]:
    ticks = (moment + timedelta(microseconds=tick) for tick in count())
    with mock.patch.object(timezone, "datetime", type("Past", (), {"now": lambda tz: next(ticks)})):
        yield
