"""Authorised reads of webhooks and their deliveries."""

from uuid import UUID

from django.db.models import OuterRef, Q, QuerySet, Subquery

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.tenants.access import MANAGE, MemberCaller, TokenCaller, list_token_and_descendants, visible_tokens
from apps.tenants.models import Permission, SiteToken
from apps.webhooks.models import Delivery, Pause, Webhook

WebhookCaller = TokenCaller | MemberCaller | StaffCaller


def visible_webhooks(caller: WebhookCaller) -> QuerySet[Webhook]:
    """Return all webhooks to an owner, and to others their own and those of tokens that they manage.

    An administrator gets the staff's webhooks, and no organisation's.
    """
    if isinstance(caller, StaffCaller):
        caller.require_permission(StaffPermission.ADMINISTER)
        return Webhook.objects.filter(tenant=None).select_related("staff")
    webhooks = Webhook.objects.filter(tenant_id=caller.tenant_id).select_related("member__user")
    if isinstance(caller, MemberCaller):
        own = Q(member=caller.membership) | Q(lineage__in=visible_tokens(caller).values("lineage"))
        tokens = SiteToken.objects.filter(tenant_id=caller.tenant_id, lineage=OuterRef("lineage"))
        webhooks = webhooks.annotate(token_name=Subquery(tokens.values("name")[:1]))
        return webhooks if caller.can(MANAGE) else webhooks.filter(own)
    if caller.can(Permission.WRITE_TOKENS):
        managed = Q(lineage__in=list_token_and_descendants(caller.token).values("lineage"))
        # The first token sees these too, or an organisation that uses only the API could never remove them.
        orphaned = Q(lineage__isnull=False, paused=Pause.ACCESS_ENDED)
        return webhooks.filter(managed | orphaned if caller.token.is_first else managed)
    return webhooks.filter(lineage=caller.token.lineage)


def get_webhook(caller: WebhookCaller, uuid: UUID) -> Webhook:
    return require_found(visible_webhooks(caller).filter(pk=uuid).first())


def get_delivery(caller: WebhookCaller, webhook_uuid: UUID, uuid: UUID) -> Delivery:
    return require_found(get_webhook(caller, webhook_uuid).deliveries.filter(pk=uuid).first())


def list_all_deliveries(caller: MemberCaller) -> QuerySet[Delivery]:
    """Return the deliveries of all the organisation's webhooks. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Delivery.objects.filter(webhook__tenant_id=caller.tenant_id)
