"""The ordered log of policy changes that the fleet follows."""

import secrets
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec
from django.utils import timezone

from apps.core import database
from apps.core.hashing import keyed_hash
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions.models import FeedEntry, Policy
from ucap.wire import Change

START = "0"
# About a megabyte a reply.
PAGE_SIZE = 10_000


class Page(NamedTuple):
    changes: list[msgspec.Raw]
    cursor: str
    more: bool


def lock() -> None:
    """Writers take turns until they commit, so versions become visible in order. A sequence's would not."""
    database.lock_until_commit("feed")


def append(operation: Literal["add", "remove"], policy: Policy) -> int:
    lock()
    version = _head()[0] + 1
    # The random part tells this change from one with the same version that a restore has lost.
    position = f"{version}-{timezone.now().timestamp():.6f}-{secrets.token_hex(8)}"
    FeedEntry.objects.create(
        version=version,
        cursor=f"{position}-{_signature(position)}",
        crawler_class=policy.crawler_class,
        change=msgspec.json.encode(Change(operation, policy.pk, policy.scope)).decode(),
    )
    return version


def version_of(cursor: str | None) -> int | None:
    """None for a cursor that is not in this feed."""
    if cursor is None or cursor == START:
        return 0
    if issued_at(cursor) is None:
        return None
    version = int(cursor.partition("-")[0])
    return version if FeedEntry.objects.filter(version=version, cursor=cursor).exists() else None


def issued_at(cursor: str) -> datetime | None:
    """When this portal made the cursor, if it did."""
    position, _, signature = cursor.rpartition("-")
    if not secrets.compare_digest(signature.encode(), _signature(position).encode()):
        return None
    return datetime.fromtimestamp(float(position.split("-")[1]), UTC)


def read(crawler_class: CrawlerClass, after: int) -> Page:
    version, cursor = _head()
    if version == after or not crawler_class.covered:
        return Page([], cursor, more=False)
    entries = FeedEntry.objects.filter(
        version__gt=after, version__lte=version, crawler_class__in=[ALL_CLASSES, crawler_class.name]
    )
    rows = list(entries.order_by("version").values_list("change", "cursor")[: PAGE_SIZE + 1])
    more = len(rows) > PAGE_SIZE
    changes = [msgspec.Raw(change) for change, _ in rows[:PAGE_SIZE]]
    return Page(changes, rows[PAGE_SIZE - 1][1] if more else cursor, more)


def _head() -> tuple[int, str]:
    return FeedEntry.objects.order_by("-version").values_list("version", "cursor").first() or (0, START)


def _signature(position: str) -> str:
    return keyed_hash("cursor", position.encode()).hex()
