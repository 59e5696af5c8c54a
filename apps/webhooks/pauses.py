"""Pauses webhooks. A paused webhook's messages are still queued, and are sent when it is resumed."""

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from apps.accounts.notices import notify_staff
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.tenants import notices
from apps.tenants.access import ANY_WRITE, ROLE_PERMISSIONS, list_live_tokens
from apps.tenants.models import Membership
from apps.webhooks.events import WebhookPaused
from apps.webhooks.models import DELIVERY_RETENTION, Pause, Webhook

# What a member needs in order to see or keep webhooks.
PERMISSION = ANY_WRITE


def list_orphaned_webhooks() -> QuerySet[Webhook]:
    """Return the webhooks whose member, token or administrator has lost access, or become read-only."""
    roles = [role for role, permissions in ROLE_PERMISSIONS.items() if PERMISSION in permissions]
    member = Membership.objects.filter(pk=OuterRef("member"), role__in=roles, user__is_active=True)
    token = list_live_tokens().filter(
        Q(member=None) | Q(member__role__in=roles),
        permissions__icontains=":write",
        tenant=OuterRef("tenant"),
        lineage=OuterRef("lineage"),
    )
    administrator = list_staff_with(StaffPermission.ADMINISTER).filter(pk=OuterRef("staff"))
    return Webhook.objects.filter(~Exists(member), ~Exists(token), ~Exists(administrator))


@transaction.atomic
def pause_webhooks(webhooks: QuerySet[Webhook], reason: Pause) -> None:
    """Pause these webhooks and mail their owners, skipping any already paused for this or for access."""
    to_pause = webhooks.exclude(paused__in=[reason, Pause.ACCESS_ENDED])
    for webhook in to_pause.select_for_update().order_by("pk"):
        webhook.paused = reason
        webhook.save(update_fields=["paused"])
        audit.record(
            SYSTEM, Event.WEBHOOK_CHANGED, webhook.uuid, tenant=webhook.tenant_id, change=f"paused: {reason}"
        )
        if webhook.tenant:
            notices.notify_owners(webhook.tenant, WebhookPaused(webhook))
        else:
            days = DELIVERY_RETENTION.days
            notify_staff(StaffPermission.ADMINISTER, "staff_webhook_paused", webhook=webhook, days=days)
