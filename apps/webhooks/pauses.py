"""Stops a webhook, and says so. Its messages go on being stored, for when it is resumed."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.tenants import notices
from apps.tenants.access import ANY_WRITE, ROLE_PERMISSIONS, list_live_tokens
from apps.tenants.models import Membership
from apps.webhooks.events import WebhookPaused
from apps.webhooks.models import Pause, Webhook

# What a member needs in order to see or keep webhooks.
PERMISSION = ANY_WRITE


def list_orphaned_webhooks() -> QuerySet[Webhook]:
    """Those whose maker's access has ended, or has become read-only."""
    roles = [role for role, permissions in ROLE_PERMISSIONS.items() if PERMISSION in permissions]
    member = Membership.objects.filter(pk=OuterRef("member"), role__in=roles, user__is_active=True)
    token = list_live_tokens().filter(
        Q(member=None) | Q(member__role__in=roles),
        permissions__icontains=":write",
        tenant=OuterRef("tenant"),
        lineage=OuterRef("lineage"),
    )
    return Webhook.objects.filter(~Exists(member), ~Exists(token))


@transaction.atomic
def pause_webhooks(webhooks: QuerySet[Webhook], reason: Pause) -> None:
    unaware = webhooks.exclude(paused__in=[reason, Pause.ACCESS_ENDED])
    for webhook in unaware.select_for_update().order_by("pk"):
        webhook.paused = reason
        webhook.save(update_fields=["paused"])
        audit.record(
            SYSTEM, Event.WEBHOOK_CHANGED, webhook.uuid, tenant=webhook.tenant_id, change=f"paused: {reason}"
        )
        notices.notify_owners(webhook.tenant, WebhookPaused(webhook))
