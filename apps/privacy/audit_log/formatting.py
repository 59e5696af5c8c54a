"""Puts entries into words. The people and tokens of a page are fetched together."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from apps.accounts.models import User
from apps.core.models import AuditEntry
from apps.tenants.models import SiteToken


def parse_uuid(text: str) -> UUID | None:
    """Of a subject, or of an actor such as `user:UUID`."""
    with suppress(ValueError):
        return UUID(text.rpartition(":")[2])
    return None


def list_mentioned_ids(entries: Iterable[AuditEntry]) -> Iterator[UUID]:
    for entry in entries:
        yield from filter(None, map(parse_uuid, (entry.actor, entry.subject)))


def list_ids_in_details(entries: Iterable[AuditEntry]) -> Iterator[UUID]:
    for entry in entries:
        was = entry.detail.get("was")
        values = [*entry.detail.values(), *(was.values() if isinstance(was, dict) else ())]
        yield from filter(None, (parse_uuid(value) for value in values if isinstance(value, str)))


def get_display_names(uuids: set[UUID]) -> dict[UUID | None, str]:
    people = User.objects.filter(uuid__in=uuids).values_list("uuid", "email")
    tokens = SiteToken.objects.filter(uuid__in=uuids).values_list("uuid", "name")
    return {**dict(people), **{uuid: format_token_name(uuid, name) for uuid, name in tokens}}


def format_token_name(uuid: UUID | None, name: str = "") -> str:
    return f"Token “{name}”" if name else f"Token {str(uuid)[:8]}"


def format_details(details: Mapping[str, Any], named: Mapping[UUID | None, str] | None = None) -> str:
    """Details as a person would write them. `was` holds old values by field, and `named` replaces ids."""
    was = details.get("was", {})
    # A change of role once gave its old value alone.
    return _fields_in_words(details, was if isinstance(was, dict) else {"role": was}, named or {})


def _fields_in_words(new: Mapping[str, Any], old: Mapping[str, Any], named: Mapping[UUID | None, str]) -> str:
    phrases = []
    for field, value in new.items():
        if field == "was":
            continue
        if isinstance(value, dict):
            words = f"({_fields_in_words(value, old.get(field) or {}, named)})"
        elif old.get(field, value) != value:
            words = f"from {_value_in_words(old[field], named)} to {_value_in_words(value, named)}"
        else:
            words = _value_in_words(value, named)
        phrases.append(f"{field.replace('_', ' ')}: {words}")
    return "; ".join(phrases)


def _value_in_words(value: Any, named: Mapping[UUID | None, str]) -> str:
    if value in (None, "", []):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_value_in_words(each, named) for each in value)
    if isinstance(value, dict):
        return f"({_fields_in_words(value, {}, named)})"
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    with suppress(ValueError, OverflowError):
        if (at := datetime.fromisoformat(value)).tzinfo:
            at = at.astimezone(UTC)
            return f"{at.day} {at:%b %Y, %H:%M:%S} UTC"
    return named.get(parse_uuid(value), value)
