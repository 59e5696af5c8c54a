"""Serializer fields that take values as people type them."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from ipaddress import IPv6Address, ip_address
from typing import Any

from django.utils.dateparse import parse_date
from rest_framework import ISO_8601, serializers

from apps.core.mail.addresses import canonical_email

MAX_ADDRESS_LENGTH = 80


class ChoiceField(serializers.ChoiceField):
    """A choice in any letter case. Its error lists the choices."""

    def to_internal_value(self, data: Any) -> Any:
        word = data.strip().lower() if isinstance(data, str) else None
        if word not in self.choices:
            raise serializers.ValidationError(f"Use one of: {', '.join(self.choices)}.")
        return word


class UUIDField(serializers.UUIDField):
    """A UUID as text. Unlike DRF's, it ignores surrounding spaces and refuses numbers."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data.strip())


class DateTimeField(serializers.DateTimeField):
    """RFC 3339. A date alone, or a time without a zone, is taken as UTC."""

    default_error_messages = {"invalid": "Give an RFC 3339 time, such as 2026-10-09T05:24:56Z."}
    input_formats = [ISO_8601]

    def to_internal_value(self, value: Any) -> datetime:
        if not isinstance(value, str):
            self.fail("invalid")
        # An unescaped "+" in a query string arrives as a space.
        moment = super().to_internal_value(
            re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value.strip().upper())
        )
        if not is_plausible(moment):
            self.fail("invalid")
        return moment


class EndDateTimeField(DateTimeField):
    """The end of a period. A date alone means all of that day."""

    def __init__(self, *, exclusive: bool, **kwargs: Any) -> None:
        bound = "Exclusive. " if exclusive else ""
        kwargs.setdefault("help_text", f"{bound}A date alone includes all of that day, in UTC.")
        super().__init__(**kwargs)
        self.exclusive = exclusive

    def to_internal_value(self, value: Any) -> datetime:
        moment = super().to_internal_value(value)
        return end_of_day(moment, exclusive=self.exclusive) if parse_date(value.strip().upper()) else moment


class EmailField(serializers.EmailField):
    """An email address, returned in its canonical spelling."""

    def to_internal_value(self, data: Any) -> str:
        try:
            return canonical_email(super().to_internal_value(data))
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class IPAddressField(serializers.CharField):
    """An IPv4 or IPv6 address, returned in its canonical spelling."""

    def to_internal_value(self, data: Any) -> str:
        try:
            return canonical_address(super().to_internal_value(data))
        except ValueError:
            raise serializers.ValidationError("Give an IPv4 or IPv6 address.") from None


class TextOrNullField(serializers.CharField):
    """A read-only field that shows an empty string as null."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(read_only=True, allow_null=True, **kwargs)

    def to_representation(self, value: str) -> Any:
        return value or None


def end_of_day(midnight: datetime, *, exclusive: bool) -> datetime:
    """Return the next midnight for a period that leaves its end out, or else the day's last second."""
    return midnight + timedelta(days=1, seconds=0 if exclusive else -1)


def is_plausible(moment: datetime) -> bool:
    """Return whether the year is in a range where date arithmetic cannot overflow."""
    return 1970 <= moment.year < 3000


def canonical_address(text: str) -> str:
    """Return the canonical spelling of an IP address, or raise `ValueError`."""
    if len(text) > MAX_ADDRESS_LENGTH:
        raise ValueError("This is too long for an IP address.")
    return _canonical_address(text)


@lru_cache(maxsize=4096)
def _canonical_address(text: str) -> str:
    address = ip_address(text.strip())
    if isinstance(address, IPv6Address):
        # Going through the number drops a zone such as "%eth0".
        address = address.ipv4_mapped or IPv6Address(int(address))
    return str(address)
