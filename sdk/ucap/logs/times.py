"""Parses times as servers and spreadsheets write them, never guessing a zone or the order of a date."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from ucap.logs.months import get_month_number

NO_ZONE = "has no time zone"
UNCLEAR_ORDER = "could have the day or the month first"
UNKNOWN_SPELLING = "is not a date with a time of day"

_LONGEST = 80
_MICROSECOND = timedelta(microseconds=1)
_YEARS = range(2000, 3000)
_COMMON = re.compile(r"([0-9]{2})/([^/0-9]{3,10})/([0-9]{4}):([0-9:]{8})(?:\.[0-9]+)?(?: ([+-][0-9]{4}))?")
_EPOCH = re.compile(r"[0-9]{10}(?:[0-9]{3}){0,3}(?:[.,][0-9]*)?")
_SPREADSHEET_DAYS = re.compile(r"[3-6][0-9]{4}[.,][0-9]+")
_SPREADSHEET_START = datetime.fromisoformat("1899-12-30")
# ModSecurity 2 repeats the sign of a negative offset, as in --0400 and --03-30.
_ZONE = (
    r"(?P<utc>z\b|utc|gmt)?\s*"
    r"(?:(?P<repeated>-)?(?P<sign>[+-])(?P<hours>\d\d?)(?(repeated)[:-]?|:?)(?P<minutes>\d\d)?(?!\d))?"
)
_CLOCK = re.compile(
    r"(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\s*(?:(?P<half>[ap])\.?m\b\.?)?"
    rf"\s*\(?{_ZONE}"
)
_NUMBER = re.compile(r"\d+")
_WORD = re.compile(r"[^\W\d_]{3,}")
# Chinese, Japanese and Korean number their months.
_NUMBERED_MONTH = re.compile(r"(\d\d?) ?[月월]")
_DOTTED = re.compile(r"\d\.\s?\d+\.")


class UnusableTime(NamedTuple):
    """A time that could not be used, and why."""

    line: int
    value: str
    reason: str

    def __str__(self) -> str:
        return f'On line {self.line:,}, "{self.value}" {self.reason}.'


class _UnusableTimeError(Exception):
    pass


class TimeParser:
    """Parses a log's times, and counts those that are invalid or ambiguous."""

    def __init__(self, zone: tzinfo | None = None, day_first: bool | None = None) -> None:
        self._zone = zone
        self._day_first = day_first
        self.untimed = 0
        """How many requests had a time that could not be used."""
        self.example: UnusableTime | None = None

    def parse_first(self, texts: Iterable[str], line: int) -> datetime | None:
        """Return the first of a line's times that is unambiguous, in UTC and cut to the second."""
        unusable = None
        for text in texts:
            try:
                return self._parse_unambiguous(text[:_LONGEST])
            except _UnusableTimeError as error:
                unusable = unusable or UnusableTime(
                    line, "".join(filter(str.isprintable, text[:_LONGEST])), str(error)
                )
        if unusable:
            self.untimed += 1
            self.example = self.example or unusable
        return None

    def parse_local(self, texts: Iterable[str]) -> datetime | None:
        """Return the first of a line's times that lacks only a zone, cut to the second."""
        for text in texts:
            with suppress(ValueError, OverflowError, _UnusableTimeError):
                moment = self._parse(text[:_LONGEST])
                if not moment.tzinfo and moment.year in _YEARS:
                    return moment.replace(microsecond=0)
        return None

    def _parse_unambiguous(self, text: str) -> datetime:
        try:
            moment = self._parse(text)
        except (ValueError, OverflowError):
            raise _UnusableTimeError(UNKNOWN_SPELLING) from None
        if moment.year not in _YEARS:
            raise _UnusableTimeError(UNKNOWN_SPELLING)
        if not (moment.tzinfo or self._zone):
            raise _UnusableTimeError(NO_ZONE)
        if not moment.tzinfo:
            moment = moment.replace(tzinfo=self._zone)
        if moment.microsecond:
            moment -= moment.microsecond * _MICROSECOND  # This is faster than `replace`.
        return moment.astimezone(UTC)

    def _parse(self, text: str) -> datetime:
        if common := _COMMON.fullmatch(text):
            day, month, year, clock, zone = common.groups("")
            return datetime.fromisoformat(f"{year}-{get_month_number(month):02}-{day}T{clock}{zone}")
        if _EPOCH.fullmatch(text):
            return datetime.fromtimestamp(int(text[:10]), UTC)
        if _SPREADSHEET_DAYS.fullmatch(text):
            return _SPREADSHEET_START + timedelta(seconds=round(float(text.replace(",", ".")) * 86_400))
        # Anything shorter is a date alone, which this would take for midnight.
        if len(text) >= len("20270131T0930Z"):
            try:
                return datetime.fromisoformat(text.replace("/", "-", 2))
            except ValueError:
                pass
        return self._parse_loosely(text.lower())

    def _parse_loosely(self, text: str) -> datetime:
        if not (clock := _CLOCK.search(text)):
            raise ValueError
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] == "p")
        year, month, day = self._parse_date(f"{text[: clock.start()]} {text[clock.end() :]}")
        year += 2000 if year < 100 else 0
        return datetime(
            year,
            month,
            day,
            hour,
            int(clock["minute"]),
            int(clock["second"] or 0),
            tzinfo=_parse_offset(clock),
        )

    def _parse_date(self, text: str) -> tuple[int, int, int]:
        """Return the year, month and day."""
        numbers = [int(digits) for digits in _NUMBER.findall(text)]
        # A weekday comes first, and may look like a month: "mar" is Tuesday in French and Spanish.
        month = next(filter(None, map(get_month_number, reversed(_WORD.findall(text)))), 0)
        if numbered := _NUMBERED_MONTH.search(text):
            numbers.remove(month := int(numbered[1]))
        if month:
            one, other = numbers
            return (one, month, other) if one > 31 else (other, month, one)
        first, second, last = numbers
        if first > 31:
            return first, second, last
        if first > 12 or first == second or _DOTTED.search(text):
            return last, second, first
        if second > 12:
            return last, first, second
        if self._day_first is None:
            raise _UnusableTimeError(UNCLEAR_ORDER)
        return (last, second, first) if self._day_first else (last, first, second)


def read_zone(text: str) -> tzinfo | None:
    """Return the time zone with this name or offset, as someone would type it, or None."""
    text = text.strip().lower().replace(" ", "_")
    if offset := re.fullmatch(_ZONE, text.replace("_", "")):
        with suppress(ValueError):
            return _parse_offset(offset)
    name = _zone_names().get(text)
    return ZoneInfo(name) if name else None


@cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _parse_offset(zone: re.Match[str]) -> tzinfo | None:
    if not zone["sign"]:
        return UTC if zone["utc"] else None
    offset = timedelta(hours=int(zone["hours"]), minutes=int(zone["minutes"] or 0))
    return timezone(-offset if zone["sign"] == "-" else offset)
