"""The portal's side of a sync: record the acknowledgement, grant a lease, and return the changes."""

from collections.abc import Collection
from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, NotFound, Unauthenticated
from apps.crawlers import keyring, robots_refreshes
from apps.crawlers.authentication import FleetCaller
from apps.crawlers.models import MAX_SOFTWARE_LENGTH, CrawlerClass, Instance
from apps.crawlers.turns import sharing
from apps.exclusions import feed, restores, sync_queries
from apps.exclusions.sync_queries import SyncState
from ucap.keys import b64url_encode
from ucap.wire import AgentForm, Feature, Identity, SyncReply, SyncRequest

POLL_SECONDS = 1.0


def sync(caller: FleetCaller, request: SyncRequest, software: str) -> SyncReply:
    """Renew an instance's lease, and return the feed's changes after its cursor."""
    position = feed.parse_cursor(request.cursor)
    # The lease is committed before the feed is read. So a new policy either finds this lease and waits
    # for it, or is in this reply. With one transaction around both, it could be neither.
    _renew_lease(caller, request, position or feed.EMPTY, software)
    head, class_paused, job_blocked, seed = _get_sync_state(caller)
    page, reset = _read_changes(caller.crawler_class, position, head, request.enforces)
    # An instance that cannot tell its jobs apart may be running the blocked one.
    paused = class_paused or (job_blocked and Feature.JOB not in request.enforces)

    # A reply with `more` leaves the old lease running, so a paused class gets its pages without it.
    more = page.more and not paused
    changes: list[Any] = page.changes
    pauses, pause_cursor = sharing.list_pauses(caller.crawler_class, request.pause_cursor)
    return SyncReply(
        cursor=page.cursor,
        reset=reset,
        changes=changes,
        more=more,
        lease_seconds=0 if more or paused else settings.UCAP_LEASE_SECONDS,
        poll_after=0 if page.more else get_poll_seconds(),
        now=timezone.now(),
        identity=None if more else _get_identity(caller, seed),
        conduct=caller.crawler_class.conduct,
        paused=paused,
        pauses=pauses,
        pause_cursor=pause_cursor,
        refresh_robots=robots_refreshes.list_hosts(caller.crawler_class, request.robots_cursor),
        robots_cursor=robots_refreshes.get_cursor(caller.crawler_class),
    )


def get_poll_seconds() -> float:
    """Return how long an instance waits between syncs, so that it syncs at least four times in a lease."""
    return float(min(POLL_SECONDS, settings.UCAP_LEASE_SECONDS / 4))


@transaction.atomic
def release_lease(caller: FleetCaller, uuid: UUID, unshipped_since: datetime | None) -> None:
    """End an instance's lease permanently. Repeating it changes nothing."""
    instance = Instance.objects.filter(token=caller.token, uuid=uuid)
    if instance.filter(released_at=None).update(
        released_at=Now(), present=False, unshipped_since=unshipped_since
    ):
        audit.record(caller.actor, Event.INSTANCE_RELEASED, uuid)
    elif not instance.exists():
        raise NotFound


def _renew_lease(caller: FleetCaller, request: SyncRequest, position: feed.Position, software: str) -> None:
    """Extend the instance's lease and store its acknowledgement, registering the instance if it is new."""
    while not sync_queries.renew_lease(caller.token, request.instance, position, request.unshipped_since):
        with transaction.atomic():
            instance, created = Instance.objects.get_or_create(
                token=caller.token,
                uuid=request.instance,
                defaults={
                    "software": "".join(filter(str.isprintable, software[:MAX_SOFTWARE_LENGTH])),
                    "address": caller.actor.address,
                    "last_sync_at": Now(),
                    "lease_expires_at": Now(),
                    "acknowledged": 0,
                },
            )
            if created:
                # A new instance has sent nothing, and gets no lease without the changes made so far. If
                # they waited for it, a busy fleet that always has a new instance would hold them for good.
                known = feed.get_head() if request.cursor is None else position
                sync_queries.renew_lease(caller.token, request.instance, known, request.unshipped_since)
                audit.record(caller.actor, Event.INSTANCE_STARTED, request.instance)
                return
        # A release is permanent. Otherwise a delayed DELETE could cancel a lease that is still in use.
        if instance.released_at:
            raise Conflict("This instance gave its lease back. Use a new id.", code="instance_released")


def _get_sync_state(caller: FleetCaller) -> SyncState:
    state = sync_queries.find_sync_state(caller.token)
    if state is None:
        raise Unauthenticated
    return state


def _read_changes(
    crawler_class: CrawlerClass,
    position: feed.Position | None,
    head: feed.Position,
    enforces: Collection[str],
) -> tuple[feed.Page, bool]:
    """Return the next page of changes, and whether it restarts from the beginning of the feed."""
    if position is not None:
        page = feed.read(crawler_class, position, head, enforces)
        if page.is_continuous:
            return page, False
        if made_at := feed.find_lost_change_time(position):
            restores.declare_restore_once(made_at)
    return feed.read(crawler_class, feed.EMPTY, head, enforces), True


def _get_identity(caller: FleetCaller, seed: bytes | None) -> Identity:
    """Return what the instance signs with. If `seed` is None, the current key is first handed out."""
    while seed is None:
        keyring.issue_current_key()
        seed = _get_sync_state(caller).seed
    return Identity(
        operator=settings.UCAP_OPERATOR_URL,
        signature_agent=AgentForm(caller.crawler_class.signature_agent),
        private_key=b64url_encode(seed),
        crawler_class=caller.crawler_class.name,
    )
