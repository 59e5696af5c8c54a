"""Formats audit entries for people to read."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from uuid import UUID

from apps.accounts.models import User
from apps.core.models import AuditEntry
from apps.core.pages.time_zones import format_time
from apps.tenants.models import SiteToken


def parse_uuid(text: str) -> UUID | None:
    """Return the id in a subject, or in an actor such as `user:UUID`, or None if there is none."""
    with suppress(ValueError):
        return UUID(text.rpartition(":")[2])
    return None


def list_mentioned_ids(entries: Iterable[AuditEntry]) -> Iterator[UUID]:
    """Yield the ids of the entries' actors and subjects."""
    for entry in entries:
        yield from filter(None, map(parse_uuid, (entry.actor, entry.subject)))


def list_ids_in_details(entries: Iterable[AuditEntry]) -> Iterator[UUID]:
    for entry in entries:
        was = entry.detail.get("was")
        values = [*entry.detail.values(), *(was.values() if isinstance(was, dict) else ())]
        yield from filter(None, (parse_uuid(value) for value in values if isinstance(value, str)))


def get_display_names(uuids: set[UUID]) -> dict[UUID | None, str]:
    """Return the email address of each user, and the name of each token, among `uuids`."""
    people = User.objects.filter(uuid__in=uuids).values_list("uuid", "email")
    tokens = SiteToken.objects.filter(uuid__in=uuids).values_list("uuid", "name")
    return {**dict(people), **{uuid: format_token_name(uuid, name) for uuid, name in tokens}}


def format_token_name(uuid: UUID | None, name: str = "") -> str:
    return f"Token “{name}”" if name else f"Token {str(uuid)[:8]}"


def format_details(details: Mapping[str, Any], named: Mapping[UUID | None, str] | None = None) -> str:
    """Return an entry's details as text. Its `was` has old values by field, and `named` replaces ids."""
    was = details.get("was", {})
    # In entries from version 1, a change of role has the old role itself as `was`.
    return _format_fields(details, was if isinstance(was, dict) else {"role": was}, named or {})


def _format_fields(new: Mapping[str, Any], old: Mapping[str, Any], named: Mapping[UUID | None, str]) -> str:
    phrases = []
    for field, value in new.items():
        if field == "was":
            continue
        if isinstance(value, dict):
            words = f"({_format_fields(value, old.get(field) or {}, named)})"
        elif old.get(field, value) != value:
            words = f"from {_format_value(old[field], named)} to {_format_value(value, named)}"
        else:
            words = _format_value(value, named)
        phrases.append(f"{field.replace('_', ' ')}: {words}")
    return "; ".join(phrases)


def _format_value(value: Any, named: Mapping[UUID | None, str]) -> str:
    if value in (None, "", []):
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(_format_value(each, named) for each in value)
    if isinstance(value, dict):
        return f"({_format_fields(value, {}, named)})"
    if not isinstance(value, str):
        return str(value).removesuffix(".0")
    with suppress(ValueError, OverflowError):
        if (at := datetime.fromisoformat(value)).tzinfo:
            return format_time(at, "seconds")
    return named.get(parse_uuid(value), value)
