"""Which memberships and invitations a caller reaches."""

from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import UserCaller
from apps.core.database import locks
from apps.core.problems import Forbidden, found
from apps.tenants.access import MemberCaller, TokenCaller
from apps.tenants.models import Invitation, Membership, Permission, Role, Tenant
from apps.tenants.roles import MANAGE


def lock(tenant_id: UUID) -> None:
    """Changes to a tenant's people and tokens take turns, so that nothing new slips past a revocation."""
    locks.lock_until_commit(f"people-{tenant_id}")


def owners(tenant_id: UUID) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant_id=tenant_id, role=Role.OWNER).order_by("created_at")


def lacks_an_owner(tenant: Tenant) -> bool:
    """The tenant that stands in for deleted organisations has no contact, and must never get one."""
    return bool(tenant.contact_email) and not owners(tenant.uuid).exists()


def is_last_owner(membership: Membership) -> bool:
    return (
        membership.role == Role.OWNER and not owners(membership.tenant_id).exclude(pk=membership.pk).exists()
    )


def members(caller: MemberCaller) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def access_member(caller: MemberCaller, uuid: UUID) -> Membership:
    """To change or remove."""
    if uuid != caller.membership.uuid:
        caller.require_permission(MANAGE)
    return found(members(caller).filter(uuid=uuid).first())


def require_first_token(caller: TokenCaller) -> None:
    caller.require_permission(Permission.WRITE_TOKENS)
    if not caller.token.is_first:
        raise Forbidden("Only the organisation's first token manages its members.", code="missing_permission")


def managed_by_token(caller: TokenCaller) -> QuerySet[Membership]:
    require_first_token(caller)
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def memberships_of(caller: UserCaller) -> QuerySet[Membership]:
    sites = Count("tenant__claim", filter=Q(tenant__claim__ended_at=None))
    return Membership.objects.filter(user=caller.user).select_related("tenant").annotate(sites=sites)


def sent_invitations(caller: MemberCaller) -> QuerySet[Invitation]:
    caller.require_permission(MANAGE)
    return _open_invitations().filter(tenant_id=caller.tenant_id)


def access_sent(caller: MemberCaller, uuid: UUID) -> Invitation:
    return found(sent_invitations(caller).filter(uuid=uuid).first())


def invitations_to(caller: UserCaller) -> QuerySet[Invitation]:
    """Nobody signs in before confirming their address."""
    return _open_invitations().filter(email=caller.user.email)


def access_invitation(caller: UserCaller, uuid: UUID) -> Invitation:
    return found(invitations_to(caller).filter(uuid=uuid).first())


def _open_invitations() -> QuerySet[Invitation]:
    return (
        Invitation.objects.filter(
            expires_at__gt=timezone.now(), invited_by__role=Role.OWNER, invited_by__user__is_active=True
        )
        .select_related("tenant", "invited_by__user")
        .order_by("created_at")
    )
