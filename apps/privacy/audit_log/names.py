"""Puts entries into words. The people and tokens of a page are fetched together."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from uuid import UUID

from apps.accounts.models import User
from apps.core.models import AuditEntry
from apps.tenants.models import SiteToken


def as_uuid(text: str) -> UUID | None:
    """Of a subject, or of an actor such as `user:UUID`."""
    with suppress(ValueError):
        return UUID(text.rpartition(":")[2])
    return None


def mentioned(entries: Iterable[AuditEntry]) -> Iterator[UUID]:
    for entry in entries:
        yield from filter(None, map(as_uuid, (entry.actor, entry.subject)))


def names(uuids: set[UUID]) -> dict[UUID | None, str]:
    people = User.objects.filter(uuid__in=uuids).values_list("uuid", "email")
    tokens = SiteToken.objects.filter(uuid__in=uuids).values_list("uuid", "name")
    return {**dict(people), **{uuid: token_name(uuid, name) for uuid, name in tokens}}


def token_name(uuid: UUID | None, name: str = "") -> str:
    return f"Token “{name}”" if name else f"Token {str(uuid)[:8]}"


def in_words(details: Mapping[str, object]) -> str:
    return "; ".join(f"{key.replace('_', ' ')}: {_listed(value)}" for key, value in details.items())


def _listed(value: object) -> object:
    return (", ".join(map(str, value)) or "none") if isinstance(value, list) else value
