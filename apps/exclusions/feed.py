# ruff: noqa: S608  (the only names put into SQL here come from models)
"""The ordered log of policy changes that the fleet follows."""

import re
import secrets
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

import msgspec
from django.utils import timezone

from apps.core.database import locks, prepared
from apps.core.database.append_only import permit_changes
from apps.core.hashing import keyed_hash
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions.models import FeedEntry, FeedFloor, Policy
from ucap.scopes import Scope, ScopeType
from ucap.wire import Action, Change, Feature

START = "0"
# This makes a reply of about a megabyte.
PAGE_SIZE = 10_000
# How long the entries of ended policies are kept. It is far longer than any lease, so only an instance that
# stopped long ago has to reload the feed.
KEEP_ENDED = timedelta(days=2)
# Each step is a transaction, and on SQLite holds the only write lock.
ROWS_PER_STEP = 500

# A cursor is an entry's signed id and, during a first load, the version that the load has reached.
_CURSOR = re.compile(
    r"(?P<entry>(?P<signed>(?P<version>\d+)-[\d.]+-\w+)-(?P<signature>\w+))(?:~(?P<after>\d{1,18}))?",
    re.ASCII,
)

_ENTRIES, _FLOOR = FeedEntry._meta.db_table, FeedFloor._meta.db_table
# Whether a position is known, and the entries after it. They are read in one snapshot, or compaction could
# delete a `remove` in between. Every instance runs this for each change, so it is prepared.
_NEXT_ENTRIES = f"""
SELECT reader.is_known, page.change, page.needs_feature, page.version, page.cursor
FROM (
    SELECT EXISTS (SELECT 1 FROM {_ENTRIES} WHERE version = %s AND cursor = %s)
    AND NOT EXISTS (SELECT 1 FROM {_FLOOR} WHERE version > %s) AS is_known
) AS reader
LEFT JOIN (
    SELECT change, needs_feature, version, cursor FROM {_ENTRIES}
    WHERE version > %s AND version <= %s AND (ended_at_version IS NULL OR ended_at_version > %s)
    AND crawler_class IN ('{ALL_CLASSES}', %s)
    ORDER BY version LIMIT %s
) AS page ON true
ORDER BY page.version
"""


class Position(NamedTuple):
    """A reader's place in the feed.

    The reader has every change up to `after`, and none of the policies that had ended by `version`. The two
    differ only during a first load, which began when `entry` was the newest.
    """

    entry: str
    version: int
    after: int

    @property
    def cursor(self) -> str:
        return self.entry if self.after == self.version else f"{self.entry}~{self.after}"


EMPTY = Position(START, 0, 0)


class Page(NamedTuple):
    """The changes in one reply, the cursor after them, and whether more are waiting."""

    changes: list[msgspec.Raw]
    cursor: str
    more: bool
    # False if the feed cannot continue from the reader's position, as after compaction or a restore.
    is_continuous: bool = True


def lock() -> None:
    """Take the feed's write lock until commit.

    This makes versions visible in order, which a database sequence would not.
    """
    locks.lock_until_commit("feed")


def append(operation: Literal["add", "remove"], policy: Policy) -> int:
    """Append a change of the policy to the feed, and return its version."""
    lock()
    version = get_newest_version() + 1
    # The random part distinguishes this change from one with the same version that a restore has lost.
    signed = f"{version}-{timezone.now().timestamp():.6f}-{secrets.token_hex(8)}"
    entry = FeedEntry(version=version, cursor=f"{signed}-{_sign(signed)}")
    # A pause is not sent as a change. Its entry is only a version for instances to acknowledge.
    if not policy.is_pause:
        entry.crawler_class = policy.crawler_class
        entry.change = msgspec.json.encode(_build_change(operation, policy)).decode()
        entry.needs_feature = bool(policy.is_limit or policy.pattern or policy.job)
        entry.blocks_job = bool(policy.job)
    if operation == "remove":
        entry.ended_at_version = version
        with permit_changes():
            FeedEntry.objects.filter(version=policy.version).update(ended_at_version=version)
    entry.save(force_insert=True)
    return version


def get_head() -> Position:
    """Return the position after the newest entry."""
    newest = FeedEntry.objects.order_by("-version").values_list("cursor", "version").first()
    return Position(newest[0], newest[1], newest[1]) if newest else EMPTY


def get_newest_version() -> int:
    return get_head().version


def parse_cursor(cursor: str | None) -> Position | None:
    """Return the cursor's position, or None if this portal did not sign it."""
    if cursor is None or cursor == START:
        return EMPTY
    parts = _CURSOR.fullmatch(cursor)
    if not parts or not secrets.compare_digest(parts["signature"], _sign(parts["signed"])):
        return None
    version = int(parts["version"])
    return Position(parts["entry"], version, min(int(parts["after"] or version), version))


def find_lost_change_time(position: Position) -> datetime | None:
    """Return when an unknown position's entry was made, or None if compaction explains its absence."""
    return (
        None if _is_compacted(position) else datetime.fromtimestamp(float(position.entry.split("-")[1]), UTC)
    )


def read(crawler_class: CrawlerClass, position: Position, head: Position, enforces: Collection[str]) -> Page:
    """Return the next page of changes for an instance of a class, after `position` and up to `head`."""
    if position == head:
        return Page([], head.cursor, more=False)
    if is_new_reader := position == EMPTY:
        position = head._replace(after=0)
    identity = [position.version, position.entry, position.version]
    wanted = [position.after, head.version, position.version, crawler_class.name]
    limit = PAGE_SIZE + 1 if crawler_class.covered else 0
    rows = prepared.fetch_all(_NEXT_ENTRIES, [*identity, *wanted, limit])
    if not (is_new_reader or rows[0][0]):
        return Page([], position.cursor, more=False, is_continuous=False)
    changes = [
        msgspec.Raw(text)
        for _, change, needs_feature, _, _ in rows[:PAGE_SIZE]
        if (text := _simplify(change, enforces) if needs_feature else change)
    ]
    if len(rows) <= PAGE_SIZE:
        return Page(changes, head.cursor, more=False)
    *_, last, cursor = rows[PAGE_SIZE - 1]
    return Page(
        changes, position._replace(after=last).cursor if last < position.version else cursor, more=True
    )


def compact() -> None:
    """Delete the entries of policies that ended long ago.

    The floor is raised first, so that a reader who could miss a `remove` is made to reload.
    """
    old = FeedEntry.objects.filter(created_at__lt=timezone.now() - KEEP_ENDED)
    floor = old.order_by("-version").values_list("version", flat=True).first()
    if floor is None:
        return
    FeedFloor.objects.get_or_create(pk=1, defaults={"version": floor})
    FeedFloor.objects.filter(version__lt=floor).update(version=floor)
    # The entry at the floor stays, since it is still the fleet's cursor if nothing has changed since.
    obsolete = FeedEntry.objects.filter(ended_at_version__lte=floor).exclude(version=floor)
    while versions := list(obsolete.values_list("version", flat=True)[:ROWS_PER_STEP]):
        with permit_changes():
            FeedEntry.objects.filter(version__in=versions).delete()


def _build_change(operation: Literal["add", "remove"], policy: Policy) -> Change:
    if policy.job:
        return Change(operation, policy.pk, job=policy.job)
    return Change(operation, policy.pk, policy.scope, policy.action, policy.requests_per_minute or None)


def _simplify(text: str, enforces: Collection[str]) -> bytes | None:
    """Return the change as an instance can enforce it: if need be, as a plain exclusion that covers it.

    No exclusion covers a job, so that gives None. `leases.sync` pauses the instance instead.
    """
    change = msgspec.json.decode(text, type=Change)
    if change.scope is None:
        return text.encode() if Feature.JOB in enforces else None
    if change.scope.pattern and Feature.PATTERN not in enforces:
        prefix = Scope(ScopeType.PATH_PREFIX, change.scope.origin, change.scope.path)
        change = Change(change.op, change.policy, prefix)
    if change.action is Action.LIMIT and Feature.LIMIT not in enforces:
        change = Change(change.op, change.policy, change.scope)
    return msgspec.json.encode(change)


def _is_compacted(position: Position) -> bool:
    return FeedFloor.objects.filter(version__gt=position.version).exists()


def _sign(signed: str) -> str:
    return keyed_hash("cursor", signed.encode()).hex()
