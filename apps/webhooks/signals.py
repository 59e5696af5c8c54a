"""Signal receivers that turn events into webhook messages, in the transaction that caused them."""

from typing import Any
from uuid import UUID

from apps.accounts.events import StaffEvent
from apps.core.http.urls import absolute_url
from apps.tenants import sites
from apps.tenants.events import ClaimEnded, ClaimGranted, TenantEvent
from apps.tenants.models import Claim, Topic
from apps.tenants.notices import owns_all_sites
from apps.webhooks import tasks
from apps.webhooks.models import Webhook


def create_deliveries(tenant_id: UUID, event: TenantEvent, **kwargs: Any) -> None:
    """Queue a message for each of the organisation's webhooks that has the event's topic and sites."""
    if event.webhook_type is None:
        return
    subscribed = [each for each in Webhook.objects.filter(tenant_id=tenant_id) if event.topic in each.topics]
    if not subscribed:
        return
    subject = event.get_webhook_subject()
    if event.topic != Topic.OWNERSHIP and not _is_affected(tenant_id, event.topic, subject.sites):
        return
    data = subject.data | {"url": absolute_url(subject.route, subject.uuid)}
    for webhook in subscribed:
        earlier = webhook.deliveries.filter(subject=subject.uuid, type=event.webhook_type)
        if all(map(webhook.covers, subject.sites)) and not (event.once_per_subject and earlier.exists()):
            webhook.deliveries.create(type=event.webhook_type, subject=subject.uuid, data=data)
            tasks.enqueue_sending(webhook.uuid)


def create_staff_deliveries(event: StaffEvent, **kwargs: Any) -> None:
    """Queue a message for each of the staff's webhooks that has the event's type."""
    data = {"uuid": str(event.subject), **event.facts, "url": event.url}
    for webhook in Webhook.objects.filter(tenant=None).only("topics"):
        if event.type in webhook.topics:
            webhook.deliveries.create(type=event.type, subject=event.subject, data=data)
            tasks.enqueue_sending(webhook.uuid)


def create_claim_deliveries(instance: Claim, created: bool, **kwargs: Any) -> None:
    """Queue messages when a claim is saved as new or as ended, whichever action saved it."""
    if instance.ended_at:
        create_deliveries(instance.tenant_id, ClaimEnded(instance))
    elif created:
        create_deliveries(instance.tenant_id, ClaimGranted(instance))


def _is_affected(tenant_id: UUID, topic: Topic | None, keys: list[str]) -> bool:
    """Return whether the tenant owns the sites now or, for an exclusion, owns a site under one of them."""
    beneath = Claim.objects.filter(sites.within_any(keys), tenant_id=tenant_id, ended_at=None)
    return owns_all_sites(tenant_id, keys) or (topic == Topic.EXCLUSIONS and beneath.exists())
