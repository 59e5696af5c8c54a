"""Authorised reads of memberships and invitations."""

from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.accounts.authentication import UserCaller
from apps.core.problems import Forbidden, require_found
from apps.tenants.access.callers import MemberCaller, TokenCaller
from apps.tenants.access.roles import MANAGE
from apps.tenants.models import (
    Invitation,
    Membership,
    Permission,
    Role,
    Tenant,
)


def list_owners(tenant_id: UUID) -> QuerySet[Membership]:
    """Return an organisation's owners, the longest-standing first."""
    return Membership.objects.filter(tenant_id=tenant_id, role=Role.OWNER).order_by("created_at")


def needs_owner(tenant: Tenant) -> bool:
    """Return whether staff may appoint an owner, because the organisation has none.

    The placeholder for deleted organisations has no contact, and must never get an owner.
    """
    return bool(tenant.contact_email) and not list_owners(tenant.uuid).exists()


def is_last_owner(membership: Membership) -> bool:
    return (
        membership.role == Role.OWNER
        and not list_owners(membership.tenant_id).exclude(pk=membership.pk).exists()
    )


def list_members(caller: MemberCaller) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def get_member(caller: MemberCaller, uuid: UUID) -> Membership:
    """Return a membership to change or remove: the caller's own or, for an owner, anyone's."""
    if uuid != caller.membership.uuid:
        caller.require_permission(MANAGE)
    return require_found(list_members(caller).filter(uuid=uuid).first())


def require_first_token(caller: TokenCaller) -> None:
    """Raise Forbidden unless the caller is the organisation's first token, with `tokens:write`."""
    caller.require_permission(Permission.WRITE_TOKENS)
    if not caller.token.is_first:
        raise Forbidden("Only the organisation's first token manages its members.", code="missing_permission")


def list_members_for_token(caller: TokenCaller) -> QuerySet[Membership]:
    """Return the organisation's members. Only its first token may list them."""
    require_first_token(caller)
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def list_memberships(caller: UserCaller) -> QuerySet[Membership]:
    """Return the user's memberships, each with its number of live claims as `sites`."""
    sites = Count("tenant__claim", filter=Q(tenant__claim__ended_at=None))
    return Membership.objects.filter(user=caller.user).select_related("tenant").annotate(sites=sites)


def list_sent_invitations(caller: MemberCaller) -> QuerySet[Invitation]:
    caller.require_permission(MANAGE)
    return _open_invitations().filter(tenant_id=caller.tenant_id)


def get_sent_invitation(caller: MemberCaller, uuid: UUID) -> Invitation:
    return require_found(list_sent_invitations(caller).filter(uuid=uuid).first())


def list_received_invitations(caller: UserCaller) -> QuerySet[Invitation]:
    """Return the open invitations to the user's address, which they confirmed before signing in."""
    return _open_invitations().filter(email=caller.user.email)


def get_received_invitation(caller: UserCaller, uuid: UUID) -> Invitation:
    return require_found(list_received_invitations(caller).filter(uuid=uuid).first())


def _open_invitations() -> QuerySet[Invitation]:
    """Return the unexpired invitations whose sender is still an active owner."""
    return (
        Invitation.objects.filter(
            expires_at__gt=timezone.now(), invited_by__role=Role.OWNER, invited_by__user__is_active=True
        )
        .select_related("tenant", "invited_by__user")
        .order_by("created_at")
    )


def get_member_for_token(caller: TokenCaller, uuid: UUID) -> Membership:
    return require_found(list_members_for_token(caller).filter(uuid=uuid).first())
