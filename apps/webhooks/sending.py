"""Sends a webhook's messages, one at a time and at least once, as Standard Webhooks describes."""

import random
from datetime import datetime, timedelta
from http import HTTPStatus
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone
from standardwebhooks import Webhook as Signer

from apps.core.http import outgoing
from apps.core.templatetags.portal import http_status
from apps.webhooks import pauses
from apps.webhooks.models import DELIVERY_RETENTION, Delivery, Outcome, Pause, Webhook
from ucap.fetch import FetchError
from ucap.freshness import get_retry_seconds

TIMEOUT_SECONDS = 10
# After this long, a try's worker is assumed to have died.
BUSY_TIMEOUT = timedelta(seconds=2 * TIMEOUT_SECONDS)
RETRY_DELAYS = [
    timedelta(seconds=5),
    *(timedelta(minutes=minutes) for minutes in (1, 5, 30)),
    *(timedelta(hours=hours) for hours in (2, 5, 10, 14, 20, 24)),
]
# Shorter than all the retries together, so that a server that is down costs no message.
PAUSE_AFTER = timedelta(days=3)
MIN_BACKOFF, MAX_BACKOFF = timedelta(seconds=1), timedelta(minutes=10)
ATTEMPTS_LOGGED = 20


class Attempt(NamedTuple):
    status: int | None
    error: str = ""
    retry_after: timedelta = timedelta(0)


def list_ready_webhooks() -> QuerySet[Webhook]:
    """Return the webhooks that have a message due and are not paused, busy or backing off."""
    now = timezone.now()
    due = Delivery.objects.filter(webhook=OuterRef("pk"), due_at__lte=now)
    return Webhook.objects.filter(Exists(due), paused="", busy_until__lte=now, resting_until__lte=now)


def send_next(uuid: UUID) -> bool:
    """Try to send the webhook's next due message. Return whether the webhook was ready."""
    if (orphan := pauses.list_orphaned_webhooks().filter(pk=uuid)).exists():
        pauses.pause_webhooks(orphan, Pause.ACCESS_ENDED)
        return False
    # Claim the row by advancing `busy_until`, so a duplicate task skips it. The claim expires if we crash.
    if not list_ready_webhooks().filter(pk=uuid).update(busy_until=timezone.now() + BUSY_TIMEOUT):
        return False
    due = Delivery.objects.filter(webhook_id=uuid, due_at__lte=timezone.now())
    if delivery := due.select_related("webhook").order_by("due_at").first():
        _record_attempt(delivery, _post(delivery))
    return True


def delete_expired_deliveries_and_secrets() -> None:
    now = timezone.now()
    Delivery.objects.filter(created_at__lt=now - DELIVERY_RETENTION).delete()
    Webhook.objects.filter(former_secret_expires_at__lt=now).update(
        former_secret=None, former_secret_expires_at=None
    )


def _post(delivery: Delivery) -> Attempt:
    """Send a message once. The answer's body is dropped unread: the server may be anyone's."""
    webhook, now, body = delivery.webhook, timezone.now(), msgspec.json.encode(delivery.body)
    secrets = [webhook.secret]
    if webhook.former_secret_expires_at and webhook.former_secret_expires_at > now:
        secrets.append(webhook.former_secret)
    signatures = [Signer(secret).sign(str(delivery.uuid), now, body.decode()) for secret in secrets]
    headers = {
        "Content-Type": "application/json",
        "webhook-id": str(delivery.uuid),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        response = outgoing.build_fetcher().fetch(
            webhook.url, method="POST", headers=headers, body=body, timeout=TIMEOUT_SECONDS, read_body=False
        )
    except FetchError as error:
        return Attempt(None, str(error))
    status = response.status
    if 200 <= status < 300:
        return Attempt(status)
    advice = " We do not follow redirects." if 300 <= status < 400 else ""
    asked = min(get_retry_seconds(response.headers, now.timestamp()), RETRY_DELAYS[-1].total_seconds())
    description = f"{webhook.host} answered “{http_status(status)}”.{advice}"
    return Attempt(status, description, timedelta(seconds=asked))


@transaction.atomic
def _record_attempt(delivery: Delivery, result: Attempt) -> None:
    """Store a try's result, and schedule a retry or pause the webhook if it failed."""
    status, error, retry_after = result
    now, row = timezone.now(), Webhook.objects.filter(pk=delivery.webhook_id)
    webhook = row.select_for_update().first()
    if webhook is None:
        return
    row.update(busy_until=now)
    retry_at = None
    if not error:
        row.update(failing_since=None)
    elif delivery.type != Delivery.TEST:
        since = webhook.failing_since or now
        backoff = min(max((now - since) / 2, MIN_BACKOFF), MAX_BACKOFF)
        row.update(failing_since=since, resting_until=now + max(backoff, retry_after))
        retry_at = _retry_at(delivery.failures, now, retry_after)
        if status == HTTPStatus.GONE or now - since >= PAUSE_AFTER:
            pauses.pause_webhooks(row, Pause.GONE if status == HTTPStatus.GONE else Pause.FAILING)
            retry_at = now
    attempt = {"at": now.isoformat(), "status": status, "error": error}
    Delivery.objects.filter(pk=delivery.pk).update(
        outcome=Outcome.PENDING if retry_at else Outcome.FAILED if error else Outcome.DELIVERED,
        due_at=retry_at,
        failures=delivery.failures + bool(error),
        attempts=[*delivery.attempts, attempt][-ATTEMPTS_LOGGED:],
    )


def _retry_at(failures: int, now: datetime, retry_after: timedelta) -> datetime | None:
    """Return when to try again, or None if the retries are used up."""
    if failures >= len(RETRY_DELAYS):
        return None
    # Add jitter, so that messages that failed together are not retried together.
    return now + max(RETRY_DELAYS[failures] * random.uniform(1, 1.1), retry_after)  # noqa: S311
