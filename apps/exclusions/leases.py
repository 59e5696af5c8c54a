"""The portal's side of a sync: take the acknowledgement, grant a lease, then say what changed."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Greatest, Now
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, NotFound
from apps.crawlers import keyring
from apps.crawlers.access import FleetCaller
from apps.crawlers.models import Instance
from apps.exclusions import feed, restores
from ucap.keys import b64url_encode
from ucap.wire import AgentForm, Identity, SyncReply, SyncRequest

POLL_SECONDS = 1.0


def sync(caller: FleetCaller, request: SyncRequest) -> SyncReply:
    version = feed.version_of(request.cursor)
    if version is None and request.cursor and (issued_at := feed.issued_at(request.cursor)):
        restores.notice_lost_change(issued_at)

    # The lease is committed before the feed is read. So a new policy either finds this lease and waits
    # for it, or is in this reply. With one transaction around both, it could be neither.
    _renew(caller, request, acknowledged=version or 0)
    page = feed.read(caller.crawler_class, after=version or 0)

    changes: list[Any] = page.changes
    return SyncReply(
        cursor=page.cursor,
        reset=version is None,
        changes=changes,
        more=page.more,
        lease_seconds=0 if page.more else settings.UCAP_LEASE_SECONDS,
        poll_after=0 if page.more else poll_seconds(),
        now=timezone.now(),
        identity=None if page.more else _identity(caller),
        conduct=caller.crawler_class.conduct,
    )


def poll_seconds() -> float:
    return float(min(POLL_SECONDS, settings.UCAP_LEASE_SECONDS / 4))


@transaction.atomic
def release(caller: FleetCaller, uuid: UUID, unshipped_since: datetime | None) -> None:
    instance = Instance.objects.filter(token=caller.token, uuid=uuid)
    if instance.filter(released_at=None).update(released_at=Now(), unshipped_since=unshipped_since):
        audit.record(caller.actor, Event.INSTANCE_RELEASED, uuid)
    elif not instance.exists():
        raise NotFound


def _renew(caller: FleetCaller, request: SyncRequest, acknowledged: int) -> None:
    expiry = Now() + timedelta(seconds=settings.UCAP_LEASE_SECONDS)
    state = {"last_sync_at": Now(), "acknowledged": acknowledged, "unshipped_since": request.unshipped_since}
    identity: dict[str, Any] = {"token": caller.token, "uuid": request.instance}
    # The instance may still be counting an earlier, longer lease.
    while not Instance.objects.filter(**identity, released_at=None).update(
        lease_expires_at=Greatest(F("lease_expires_at"), expiry), **state
    ):
        with transaction.atomic():
            instance, created = Instance.objects.get_or_create(
                **identity, defaults={"lease_expires_at": expiry, **state}
            )
            if created:
                audit.record(caller.actor, Event.INSTANCE_STARTED, request.instance)
                return
        # For good: otherwise a delayed DELETE could cancel a lease that the instance goes on using.
        if instance.released_at:
            raise Conflict("This instance gave its lease back. Use a new id.", code="instance_released")


def _identity(caller: FleetCaller) -> Identity:
    key = keyring.hand_out_key()
    # In this order, a token can never see the key that replaced the one that it leaked.
    caller.reconfirm()
    return Identity(
        operator=settings.UCAP_OPERATOR_URL,
        signature_agent=AgentForm(caller.crawler_class.signature_agent),
        private_key=b64url_encode(key.seed),
        crawler_class=caller.crawler_class.name,
    )
