"""Writes to webhooks and their deliveries."""

import base64
import secrets
from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.database import locks
from apps.core.http.urls import absolute_url
from apps.core.problems import Conflict, Forbidden, require_found
from apps.tenants.access import ANY_WRITE, MemberCaller, SiteCaller, TokenCaller
from apps.tenants.models import Permission, Topic
from apps.tenants.quotas import TenantQuota
from apps.webhooks import pauses, tasks
from apps.webhooks.models import Delivery, Outcome, Pause, Webhook

MAX_WEBHOOKS = 20
# The time that a receiver has to switch to a new secret without missing a message.
SECRET_OVERLAP = timedelta(hours=24)
NEW_WEBHOOKS = TenantQuota("new webhooks", 100, 0, 200)
# Each of these makes the portal call a server of the caller's choice.
MANUAL_SENDS = TenantQuota("webhook tests, resends and resumptions", 500, 0, 1000)
# A token's webhook gets only the topics that the token may read.
_PERMISSION_BY_TOPIC: dict[str, str] = {
    Topic.CASES: Permission.READ_REPORTS,
    Topic.EXCLUSIONS: Permission.READ_EXCLUSIONS,
}


@transaction.atomic
def add_webhook(
    caller: TokenCaller | MemberCaller, url: str, topics: Collection[str] = ()
) -> tuple[Webhook, str]:
    """Create a webhook and return it with its secret. `topics` defaults to all that the caller may read."""
    caller.require_permission(ANY_WRITE)
    if not caller.tenant.is_proven:
        raise Conflict("Prove control of a site first. Until then there is nothing to send.", code="no_site")
    caller.require_second_factor()
    webhook = Webhook(tenant_id=caller.tenant_id, sealed_url=url.encode(), secret=_new_secret())
    if isinstance(caller, TokenCaller):
        webhook.lineage, webhook.sites = caller.token.lineage, caller.token.sites
        lacking = {topic for topic, needed in _PERMISSION_BY_TOPIC.items() if not caller.can(needed)}
        for topic in sorted(lacking.intersection(topics)):
            caller.require_permission(_PERMISSION_BY_TOPIC[topic])
        topics = topics or set(Topic.values) - lacking
    else:
        webhook.member = caller.membership
    webhook.topics = [topic for topic in Topic.values if topic in topics or not topics]

    NEW_WEBHOOKS.consume(caller)
    locks.lock_until_commit(f"webhooks-{caller.tenant_id}")
    if Webhook.objects.filter(tenant_id=caller.tenant_id).count() >= MAX_WEBHOOKS:
        raise Conflict(
            f"An organisation can have {MAX_WEBHOOKS} webhooks. Remove one first.", code="too_many_webhooks"
        )
    webhook.save()
    # The member may have been made read-only during this call.
    if pauses.list_orphaned_webhooks().filter(pk=webhook.pk).exists():
        raise Forbidden("A read-only member's token cannot add a webhook.", code="missing_permission")
    audit.record(caller.actor, Event.WEBHOOK_ADDED, webhook.uuid, host=webhook.host, topics=webhook.topics)
    return webhook, _encode_secret(webhook.secret)


@transaction.atomic
def add_staff_webhook(
    staff: StaffCaller, url: str, format: str, topics: Collection[str]
) -> tuple[Webhook, str]:
    """Create a webhook for the staff's events, and return it with its secret."""
    _require_write_access(staff)
    staff.require_second_factor()
    locks.lock_until_commit("webhooks-staff")
    if Webhook.objects.filter(tenant=None).count() >= MAX_WEBHOOKS:
        raise Conflict(f"Staff can have {MAX_WEBHOOKS} webhooks. Remove one first.", code="too_many_webhooks")
    webhook = Webhook.objects.create(
        staff=staff.user, sealed_url=url.encode(), secret=_new_secret(), format=format, topics=list(topics)
    )
    audit.record(staff.actor, Event.WEBHOOK_ADDED, webhook.uuid, host=webhook.host, topics=webhook.topics)
    return webhook, _encode_secret(webhook.secret)


@transaction.atomic
def remove_webhook(caller: SiteCaller | StaffCaller, webhook: Webhook) -> None:
    _require_write_access(caller)
    _lock(webhook).delete()
    audit.record(caller.actor, Event.WEBHOOK_REMOVED, webhook.uuid, host=webhook.host)


@transaction.atomic
def replace_secret(caller: SiteCaller | StaffCaller, webhook: Webhook) -> str:
    """Set and return a new secret. Messages are also signed with the old one for `SECRET_OVERLAP`."""
    _require_write_access(caller)
    caller.require_second_factor()
    secret = _new_secret()
    _update_webhook(
        caller,
        webhook,
        "secret replaced",
        secret=secret,
        former_secret=_lock(webhook).secret,
        former_secret_expires_at=timezone.now() + SECRET_OVERLAP,
    )
    return _encode_secret(secret)


@transaction.atomic
def resume_webhook(caller: SiteCaller | StaffCaller, webhook: Webhook) -> None:
    """End the pause, and send every waiting message with its retries reset."""
    _require_write_access(caller)
    _count_manual_send(caller)
    _lock(webhook)
    if pauses.list_orphaned_webhooks().filter(pk=webhook.pk).exists():
        who = "An administrator" if webhook.is_for_staff else "An owner"
        raise Conflict(f"{Pause.ACCESS_ENDED.label}. {who} must take it over.", code="access_ended")
    now = timezone.now()
    _update_webhook(caller, webhook, "resumed", paused="", failing_since=None, resting_until=now)
    webhook.deliveries.filter(due_at__isnull=False, failures__gt=0).update(due_at=now, failures=0)
    tasks.enqueue_sending(webhook.uuid)


@transaction.atomic
def take_over_webhook(caller: MemberCaller | StaffCaller, webhook: Webhook) -> str:
    """Move the webhook to this person's access and resume it.

    Return a new secret, because whoever added the webhook knows the old one.
    """
    secret = replace_secret(caller, webhook)
    if isinstance(caller, StaffCaller):
        _update_webhook(caller, webhook, "taken over", staff=caller.user)
    else:
        _update_webhook(caller, webhook, "taken over", member=caller.membership, lineage=None)
    resume_webhook(caller, webhook)
    return secret


@transaction.atomic
def send_test_message(caller: SiteCaller | StaffCaller, webhook: Webhook) -> Delivery:
    """Queue a `webhook.test` message, which is tried only once."""
    _start_manual_send(caller, webhook, "test sent")
    data = {"webhook_uuid": str(webhook.uuid)}
    if webhook.is_for_staff:
        data = {"uuid": str(webhook.uuid), "url": absolute_url("staff:webhook", webhook.uuid)}
    # Backdate `due_at`, so that it does not wait behind a backlog.
    return webhook.deliveries.create(
        type=Delivery.TEST, subject=webhook.uuid, data=data, due_at=webhook.created_at
    )


@transaction.atomic
def redeliver(caller: SiteCaller | StaffCaller, delivery: Delivery) -> None:
    """Queue a message again, under the same id and ahead of any backlog."""
    _start_manual_send(caller, delivery.webhook, "message sent again")
    delivery.outcome, delivery.due_at, delivery.failures = Outcome.PENDING, delivery.webhook.created_at, 0
    delivery.save(update_fields=["outcome", "due_at", "failures"])


def _require_write_access(caller: SiteCaller | StaffCaller) -> None:
    caller.require_permission(StaffPermission.ADMINISTER if isinstance(caller, StaffCaller) else ANY_WRITE)


def _count_manual_send(caller: SiteCaller | StaffCaller) -> None:
    if isinstance(caller, SiteCaller):
        MANUAL_SENDS.consume(caller)


def _start_manual_send(caller: SiteCaller | StaffCaller, webhook: Webhook, change: str) -> None:
    _require_write_access(caller)
    _count_manual_send(caller)
    if _lock(webhook).paused:
        raise Conflict("This webhook is paused. Resume it first.", code="webhook_paused")
    _update_webhook(caller, webhook, change, resting_until=timezone.now())
    tasks.enqueue_sending(webhook.uuid)


def _update_webhook(caller: SiteCaller | StaffCaller, webhook: Webhook, change: str, **values: Any) -> None:
    for name, value in values.items():
        setattr(webhook, name, value)
    webhook.save(update_fields=list(values))
    audit.record(caller.actor, Event.WEBHOOK_CHANGED, webhook.uuid, host=webhook.host, change=change)


def _lock(webhook: Webhook) -> Webhook:
    return require_found(Webhook.objects.select_for_update().filter(pk=webhook.pk).first())


def _new_secret() -> bytes:
    return secrets.token_bytes(32)


def _encode_secret(secret: bytes) -> str:
    return f"whsec_{base64.b64encode(secret).decode()}"
