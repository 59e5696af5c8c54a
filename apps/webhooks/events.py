"""The events that an organisation is told about its webhooks."""

from dataclasses import dataclass

from apps.tenants.events import TenantEvent
from apps.webhooks.models import DELIVERY_RETENTION, Webhook


@dataclass(frozen=True)
class WebhookPaused(TenantEvent):
    template = "webhook_paused"
    confidential = False

    webhook: Webhook
    # How long its unsent messages are kept.
    days: int = DELIVERY_RETENTION.days
