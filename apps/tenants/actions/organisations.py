from django.db import transaction

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict
from apps.tenants.actions import tokens
from apps.tenants.models import Membership, Role, Tenant


@transaction.atomic
def remove_member(actor: Actor, membership: Membership) -> None:
    """Ends the member's own tokens, and leaves the organisation's."""
    tokens.revoke_members_tokens(actor, membership)
    owners = Membership.objects.filter(tenant_id=membership.tenant_id, role=Role.OWNER)
    if membership.role == Role.OWNER and not owners.exclude(pk=membership.pk).exists():
        raise Conflict("An organisation keeps at least one owner.", code="last_owner")
    audit.record(actor, Event.MEMBER_REMOVED, membership.user.uuid, tenant=membership.tenant_id)
    membership.delete()


@transaction.atomic
def set_quota_factor(actor: Actor, tenant: Tenant, factor: int) -> None:
    tenant.quota_factor = factor
    tenant.save(update_fields=["quota_factor"])
    audit.record(actor, Event.QUOTA_CHANGED, tenant.uuid, tenant=tenant.uuid, factor=factor)
