"""Issuing, rotating and revoking site tokens. A token can only make a narrower one."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from ipaddress import ip_network
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, Forbidden, Invalid, Unauthenticated, require_found
from apps.tenants import access, quotas
from apps.tenants.access import (
    MANAGE,
    ROLE_PERMISSIONS,
    MemberCaller,
    SiteCaller,
    TokenCaller,
    can_rotate_token,
    expand_permissions,
)
from apps.tenants.actions import locking
from apps.tenants.models import DEFAULT_PERMISSIONS, Authorization, Membership, Permission, SiteToken

TOKEN_LIFETIME = timedelta(days=90)
_INHERITED = (
    "tenant_id",
    "member_id",
    "made_by_id",
    "sites",
    "allowed_networks",
    "public_key",
    "final_expiry",
)

IssuedToken = tuple[SiteToken, str]


@dataclass(frozen=True)
class TokenSpec:
    """The settings asked for in a new token. Those left out come from its parent or the defaults."""

    name: str = ""
    permissions: list[str] | None = None
    sites: list[str] | None = None
    allowed_networks: list[str] | None = None
    public_key: dict[str, str] | None = None
    expires_at: datetime | None = None
    member: Membership | None = None


@transaction.atomic
def issue_first_token(actor: Actor, authorization: Authorization, spec: TokenSpec) -> IssuedToken:
    """Issue the one token of a valid authorization, and return it with its secret."""
    if authorization.requested_by:
        locking.lock_members(authorization.requested_by.tenant_id)
    authorization = Authorization.objects.select_for_update().get(pk=authorization.pk)
    if authorization.claim is None:
        raise Conflict(
            f"The authorization is {authorization.status}, not valid.", code="authorization_not_valid"
        )
    if authorization.token_issued:
        raise Conflict("This authorization has already given its one token.", code="token_already_issued")
    if authorization.is_too_old:
        raise Conflict("This proof is too old. Start a new authorization.", code="authorization_expired")
    authorization.token_issued = True
    authorization.save(update_fields=["token_issued"])

    if parent := authorization.requested_by:
        # Without this limit, `origins:write` and control of any one domain would give full access to the
        # organisation.
        return _issue_child(actor, parent, replace(spec, sites=[authorization.site]))
    token = SiteToken(
        tenant_id=authorization.claim.tenant_id,
        is_first=True,
        permissions=DEFAULT_PERMISSIONS,
        expires_at=timezone.now() + TOKEN_LIFETIME,
    )
    return _issue(actor, token, spec)


@transaction.atomic
def issue_child_token(caller: TokenCaller, spec: TokenSpec) -> IssuedToken:
    """Issue a token that is no wider than the calling token, and return it with its secret."""
    caller.require_permission(Permission.WRITE_TOKENS)
    locking.lock_members(caller.tenant_id)
    _consume_quota_and_require_sites(caller, spec)
    return _issue_child(caller.actor, caller.token, spec)


@transaction.atomic
def issue_token_as_member(caller: MemberCaller, spec: TokenSpec, *, shared: bool) -> IssuedToken:
    """Issue a token for a signed-in member, and return it with its secret.

    A `shared` token belongs to the organisation, and keeps working after its maker leaves.
    """
    caller.require_permission(MANAGE if shared else Permission.WRITE_TOKENS)
    locking.lock_members(caller.tenant_id)
    caller.require_valid_credential()
    if not caller.tenant.is_proven:
        raise Conflict("Add a site and prove that it is yours before you make a token.", code="no_site")
    _consume_quota_and_require_sites(caller, spec)
    member = None if shared else caller.membership
    # A unique name also keeps a reload of the page that shows a token from making another.
    if access.list_live_tokens().filter(tenant_id=caller.tenant_id, member=member, name=spec.name).exists():
        raise Invalid(
            {"/name": "There is already a token with this name. Choose another, or rotate that one."}
        )
    caller.require_second_factor()
    token = SiteToken(
        tenant_id=caller.tenant_id,
        member=member,
        made_by=caller.user,
        permissions=DEFAULT_PERMISSIONS,
        expires_at=timezone.now() + TOKEN_LIFETIME,
    )
    return _issue(caller.actor, token, spec)


@transaction.atomic
def rotate_token_as_member(caller: MemberCaller, token: SiteToken) -> IssuedToken:
    """Rotate a token for a signed-in member, who must confirm their second factor."""
    caller.require_permission(Permission.WRITE_TOKENS)
    locking.lock_members(caller.tenant_id)
    caller.require_valid_credential()
    if not can_rotate_token(caller, token):
        raise Forbidden("Only the member whose token this is can rotate it.", code="missing_permission")
    if not access.list_live_tokens().filter(pk=token.pk).exists():
        raise Conflict("This token has already been replaced or revoked, or has expired.", code="token_ended")
    quotas.TOKENS.consume(caller)
    caller.require_second_factor()
    return rotate_token(caller, token)


@transaction.atomic
def rotate_token(caller: SiteCaller, token: SiteToken) -> IssuedToken:
    """Replace a token with one that has the same access and a new lifetime, and takes over its children."""
    _require_own_or_managed(caller, token)
    token = _lock_live(token)
    limits = (
        timezone.now() + TOKEN_LIFETIME,
        token.final_expiry,
        token.parent.expires_at if token.parent else None,
    )
    successor = _copy(
        token, parent=token.parent, permissions=token.permissions, expires_at=min(filter(None, limits))
    )
    successor.lineage, successor.is_first = token.lineage, token.is_first
    issued = _issue(caller.actor, successor, TokenSpec(name=token.name))
    SiteToken.objects.filter(parent=token).update(parent=successor)
    Authorization.objects.filter(requested_by=token).update(requested_by=successor)
    SiteToken.objects.filter(pk=token.pk).update(revoked_at=timezone.now(), successor=successor)
    audit.record(caller.actor, Event.TOKEN_ROTATED, token.uuid, successor=str(successor.uuid))
    return issued


@transaction.atomic
def revoke_token(caller: SiteCaller, token: SiteToken) -> None:
    """Revoke a token and its descendants.

    This also revokes its successor, because a thief would rotate a stolen token at once.
    """
    _require_own_or_managed(caller, token)
    locking.lock_members(token.tenant_id)
    for live in access.list_live_tokens().filter(tenant_id=token.tenant_id, lineage=token.lineage):
        _revoke(caller.actor, access.list_token_and_descendants(live))


def revoke_members_tokens(actor: Actor, membership: Membership) -> None:
    """Revoke a member's own tokens."""
    locking.lock_members(membership.tenant_id)
    _revoke(actor, access.list_live_tokens().filter(member=membership))


def narrow_members_tokens(actor: Actor, membership: Membership) -> None:
    """Remove the permissions that a member's role no longer allows, and revoke tokens that have none left."""
    for token in access.list_live_tokens().filter(member=membership):
        row = SiteToken.objects.filter(pk=token.pk)
        if kept := _allowed_by_role(token.permissions, membership):
            row.update(permissions=kept)
        else:
            _revoke(actor, row)


def _require_own_or_managed(caller: SiteCaller, token: SiteToken) -> None:
    """Require `tokens:write`, unless the caller is that token: any token can rotate or revoke itself."""
    if not (isinstance(caller, TokenCaller) and caller.token.lineage == token.lineage):
        caller.require_permission(Permission.WRITE_TOKENS)


def _consume_quota_and_require_sites(caller: SiteCaller, spec: TokenSpec) -> None:
    quotas.TOKENS.consume(caller)
    for key in set(spec.sites or ()) - caller.filter_owned(spec.sites or ()):
        caller.require_site(key)


def _issue_child(actor: Actor, parent: SiteToken, spec: TokenSpec) -> IssuedToken:
    parent = _lock_live(parent)
    if wider := set(spec.permissions or ()) - expand_permissions(parent.permissions):
        raise Forbidden(f"The parent token lacks `{min(wider)}`.", code="missing_permission")
    if parent.allowed_networks and not all(
        _is_network_within(net, parent.allowed_networks) for net in spec.allowed_networks or ()
    ):
        raise Forbidden("A token's networks must lie within its parent's.", code="missing_permission")
    if parent.public_key and spec.public_key not in (None, parent.public_key):
        raise Forbidden(
            "A key-bound token can only make tokens bound to the same key.", code="missing_permission"
        )
    usual = [name for name in parent.permissions if name in expand_permissions(DEFAULT_PERMISSIONS)]
    return _issue(actor, _copy(parent, parent=parent, permissions=usual, expires_at=parent.expires_at), spec)


def _copy(token: SiteToken, **changes: Any) -> SiteToken:
    return SiteToken(**{name: getattr(token, name) for name in _INHERITED}, **changes)


def _issue(actor: Actor, token: SiteToken, spec: TokenSpec) -> IssuedToken:
    for name in ("name", "permissions", "sites", "allowed_networks", "public_key", "member"):
        if value := getattr(spec, name):
            setattr(token, name, value)
    if spec.expires_at:
        token.final_expiry = min(spec.expires_at, token.final_expiry or spec.expires_at)
        token.expires_at = min(spec.expires_at, token.expires_at)
    if token.member_id:
        _limit_to_role(token, token.member_id, spec)
    token.permissions = [str(name) for name in dict.fromkeys(token.permissions)]
    secret = token.generate_secret()
    token.save()
    audit.record(actor, Event.TOKEN_ISSUED, token.uuid, tenant=token.tenant_id, permissions=token.permissions)
    return token, secret


def _limit_to_role(token: SiteToken, member_id: UUID, spec: TokenSpec) -> None:
    membership = require_found(Membership.objects.filter(pk=member_id).first())
    if wider := set(spec.permissions or ()) - ROLE_PERMISSIONS[membership.role]:
        raise Forbidden(f"That member's role does not allow `{min(wider)}`.", code="missing_permission")
    token.permissions = _allowed_by_role(token.permissions, membership)


def _allowed_by_role(permissions: list[str], membership: Membership) -> list[str]:
    """Return the permissions that the role allows. A refused write permission keeps its read permission."""
    allowed = ROLE_PERMISSIONS[membership.role]
    kept = [name for name in permissions if name in allowed]
    left = (expand_permissions(permissions) & allowed) - expand_permissions(kept)
    return kept + [name for name in Permission.values if name in left]


def _revoke(actor: Actor, tokens: QuerySet[SiteToken]) -> None:
    for uuid, tenant_id in tokens.values_list("uuid", "tenant"):
        audit.record(actor, Event.TOKEN_REVOKED, uuid, tenant=tenant_id)
    tokens.update(revoked_at=timezone.now())


def _is_network_within(network: str, allowed: list[str]) -> bool:
    inner = ip_network(network)
    return any(inner[0] in outer and inner[-1] in outer for outer in map(ip_network, allowed))


def _lock_live(token: SiteToken) -> SiteToken:
    """Take the members lock, and return the token's current row if it is still live."""
    locking.lock_members(token.tenant_id)
    live = access.list_live_tokens().filter(pk=token.pk).first()
    if live is None:
        raise Unauthenticated("That token has expired or been revoked.")
    return live
