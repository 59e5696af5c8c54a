"""Parses how long an exclusion lasts."""

from datetime import datetime, timedelta
from typing import NamedTuple

import isodate
from django.utils import timezone
from rest_framework import serializers

from apps.exclusions.models import INDEFINITE

MAX_DURATION = timedelta(days=100 * 366)


class Duration(NamedTuple):
    """A duration in its normalised spelling, and when it ends."""

    text: str
    expires_at: datetime | None


def parse_duration(text: str) -> Duration:
    """Parse `indefinite` or an ISO 8601 duration, counted from now. Raise `ValidationError` otherwise."""
    if text.lower() == INDEFINITE:
        return Duration(INDEFINITE, None)
    now = timezone.now()
    try:
        end = now + isodate.parse_duration(text.upper())
    except (ValueError, ArithmeticError):
        end = now
    if not now < end <= now + MAX_DURATION:
        raise serializers.ValidationError('Give "indefinite", or an ISO 8601 duration such as P30D or PT12H.')
    return Duration(text.upper(), end)


def ends_later(one: datetime | None, other: datetime | None) -> bool:
    """Return whether the first end is after the second. None is never."""
    return other is not None and (one is None or one > other)
