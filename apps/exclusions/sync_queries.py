# ruff: noqa: S608  (the only names put into SQL here come from models)
"""The two SQL statements of a sync with no changes.

Every instance runs them each second, so they are prepared.
"""

from datetime import datetime
from typing import NamedTuple
from uuid import UUID

from django.conf import settings
from django.db import connection
from django.utils import timezone

from apps.core.database import encryption, prepared
from apps.crawlers.models import ALL_CLASSES, CrawlerClass, FleetToken, Instance, SigningKey
from apps.exclusions import feed
from apps.exclusions.models import FeedEntry

_FEED, _TOKENS, _CLASSES, _KEYS, _INSTANCES = (
    model._meta.db_table for model in (FeedEntry, FleetToken, CrawlerClass, SigningKey, Instance)
)

_RENEWAL = f"""
UPDATE {_INSTANCES} SET
    last_sync_at = {{now}},
    lease_expires_at = {{greatest}}(lease_expires_at, {{later}}),
    acknowledged = COALESCE((SELECT %s FROM {_FEED} WHERE version = %s AND cursor = %s), 0),
    unshipped_since = %s,
    present = true
WHERE token_id = %s AND uuid = %s AND released_at IS NULL
"""
_RENEWAL_BY_VENDOR = {
    "postgresql": _RENEWAL.format(
        now="statement_timestamp()", greatest="GREATEST", later="statement_timestamp() + %s::text::interval"
    ),
    "sqlite": _RENEWAL.format(
        now="STRFTIME('%%Y-%%m-%%d %%H:%%M:%%f', 'NOW')",
        greatest="MAX",
        later="STRFTIME('%%Y-%%m-%%d %%H:%%M:%%f', 'NOW', %s)",
    ),
}

_SYNC_STATE = f"""
SELECT head.cursor, head.version, class.paused, class.covered AND EXISTS (
    SELECT 1 FROM {_FEED}
    WHERE blocks_job AND ended_at_version IS NULL AND crawler_class IN ('{ALL_CLASSES}', class.name)
), signer.seed
FROM {_TOKENS} AS token
JOIN {_CLASSES} AS class ON class.id = token.crawler_class_id
LEFT JOIN (SELECT cursor, version FROM {_FEED} ORDER BY version DESC LIMIT 1) AS head ON true
LEFT JOIN (
    SELECT seed, handed_out FROM {_KEYS}
    WHERE starts_at <= %s AND (withdrawn_at IS NULL OR withdrawn_at > %s) ORDER BY starts_at DESC LIMIT 1
) AS signer ON signer.handed_out
WHERE token.uuid = %s AND token.revoked_at IS NULL
"""


class SyncState(NamedTuple):
    """What a sync reply needs: the feed's newest position, whether the class is paused, and the key."""

    head: feed.Position
    paused: bool
    # Whether a live block of a job applies to the class.
    job_blocked: bool
    # The seed of the current signing key. It is None until that key has been handed out.
    seed: bytes | None


def renew_lease(
    token: FleetToken, instance: UUID, position: feed.Position, unshipped_since: datetime | None
) -> bool:
    """Extend a lease and store its acknowledgement. Return False for a new or released instance.

    The expiry is set by the database's clock, and never moves earlier.
    """
    lease = f"+{settings.UCAP_LEASE_SECONDS} seconds"
    unshipped = connection.ops.adapt_datetimefield_value(unshipped_since)
    acknowledgement = [position.after, position.version, position.entry]
    values = [lease, *acknowledgement, unshipped, token.uuid.hex, instance.hex]
    return bool(prepared.execute(_RENEWAL_BY_VENDOR[connection.vendor], values))


def find_sync_state(token: FleetToken) -> SyncState | None:
    """Return the state for a sync reply, or None if the token is revoked.

    One statement reads it all, so it is one snapshot. A revoked token therefore never sees the key that
    replaced the one it leaked, and no cursor passes a pause without the pause being seen.
    """
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    rows = prepared.fetch_all(_SYNC_STATE, [now, now, token.uuid.hex])
    if not rows:
        return None
    [(entry, version, paused, job_blocked, encrypted_seed)] = rows
    head = feed.Position(entry, version, version) if entry else feed.EMPTY
    return SyncState(head, bool(paused), bool(job_blocked), encryption.decrypt(encrypted_seed))
