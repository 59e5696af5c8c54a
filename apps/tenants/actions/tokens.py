"""Site tokens. A token can only ever make a narrower one."""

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
from apps.core.problems import Conflict, Forbidden, Invalid, Unauthenticated, found
from apps.tenants import access, people, quotas
from apps.tenants.access import MemberCaller, SiteCaller, TokenCaller
from apps.tenants.models import DEFAULT_PERMISSIONS, Authorization, Membership, Permission, SiteToken
from apps.tenants.roles import MANAGE, PERMISSIONS_OF, expand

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

Issued = tuple[SiteToken, str]


@dataclass(frozen=True)
class Wish:
    """What a new token should be. Whatever is left out, it inherits."""

    name: str = ""
    permissions: list[str] | None = None
    sites: list[str] | None = None
    allowed_networks: list[str] | None = None
    public_key: dict[str, str] | None = None
    expires_at: datetime | None = None
    member: Membership | None = None


@transaction.atomic
def issue_first_token(actor: Actor, authorization: Authorization, wish: Wish) -> Issued:
    if authorization.requested_by:
        people.lock(authorization.requested_by.tenant_id)
    authorization = Authorization.objects.select_for_update().get(pk=authorization.pk)
    if authorization.claim is None:
        raise Conflict(
            f"The authorization is {authorization.status}, not valid.", code="authorization_not_valid"
        )
    if authorization.token_issued:
        raise Conflict("This authorization has already given its one token.", code="token_already_issued")
    if authorization.is_spent:
        raise Conflict("This proof is too old. Start a new authorization.", code="authorization_expired")
    authorization.token_issued = True
    authorization.save(update_fields=["token_issued"])

    if parent := authorization.requested_by:
        # Otherwise `origins:write` and any one domain would buy full power over the tenant.
        return _issue_child(actor, parent, replace(wish, sites=[authorization.site]))
    token = SiteToken(
        tenant_id=authorization.claim.tenant_id,
        is_first=True,
        permissions=DEFAULT_PERMISSIONS,
        expires_at=timezone.now() + TOKEN_LIFETIME,
    )
    return _issue(actor, token, wish)


@transaction.atomic
def issue_token(caller: TokenCaller, wish: Wish) -> Issued:
    caller.require_permission(Permission.WRITE_TOKENS)
    people.lock(caller.tenant_id)
    _allow(caller, wish)
    return _issue_child(caller.actor, caller.token, wish)


@transaction.atomic
def issue_in_portal(caller: MemberCaller, wish: Wish, *, shared: bool) -> Issued:
    """A `shared` token is the organisation's, and outlasts its maker's membership."""
    caller.require_permission(MANAGE if shared else Permission.WRITE_TOKENS)
    people.lock(caller.tenant_id)
    caller.reconfirm()
    if not caller.tenant.is_proven:
        raise Conflict("Add a site and prove that it is yours before you make a token.", code="no_site")
    _allow(caller, wish)
    member = None if shared else caller.membership
    # Also keeps a reload of the page that shows a token from making another.
    if access.live_tokens().filter(tenant_id=caller.tenant_id, member=member, name=wish.name).exists():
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
    return _issue(caller.actor, token, wish)


def may_rotate(caller: MemberCaller, token: SiteToken) -> bool:
    """Rotation shows the new secret, with which even an owner could act in another member's name."""
    return token.member_id == caller.membership.uuid or (token.member_id is None and caller.can(MANAGE))


@transaction.atomic
def rotate_in_portal(caller: MemberCaller, token: SiteToken) -> Issued:
    caller.require_permission(Permission.WRITE_TOKENS)
    people.lock(caller.tenant_id)
    caller.reconfirm()
    if not may_rotate(caller, token):
        raise Forbidden("Only the member whose token this is can rotate it.", code="missing_permission")
    if not access.live_tokens().filter(pk=token.pk).exists():
        raise Conflict("This token has already been replaced or revoked, or has expired.", code="token_ended")
    quotas.TOKENS.spend(caller)
    caller.require_second_factor()
    return rotate_token(caller, token)


@transaction.atomic
def rotate_token(caller: SiteCaller, token: SiteToken) -> Issued:
    """Replace a token with one of the same power and a new lifetime. Its children pass to the new one."""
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
    issued = _issue(caller.actor, successor, Wish(name=token.name))
    SiteToken.objects.filter(parent=token).update(parent=successor)
    Authorization.objects.filter(requested_by=token).update(requested_by=successor)
    SiteToken.objects.filter(pk=token.pk).update(revoked_at=timezone.now(), successor=successor)
    audit.record(caller.actor, Event.TOKEN_ROTATED, token.uuid, successor=str(successor.uuid))
    return issued


@transaction.atomic
def revoke_token(caller: SiteCaller, token: SiteToken) -> None:
    """Also if it has been rotated meanwhile, which is the first thing that a thief would do."""
    _require_own_or_managed(caller, token)
    people.lock(token.tenant_id)
    for live in access.live_tokens().filter(tenant_id=token.tenant_id, lineage=token.lineage):
        _revoke(caller.actor, access.family(live))


def revoke_members_tokens(actor: Actor, membership: Membership) -> None:
    people.lock(membership.tenant_id)
    _revoke(actor, access.live_tokens().filter(member=membership))


def narrow_members_tokens(actor: Actor, membership: Membership) -> None:
    """Take away what the member's role no longer allows. A token with nothing left ends."""
    for token in access.live_tokens().filter(member=membership):
        row = SiteToken.objects.filter(pk=token.pk)
        if kept := _allowed_by_role(token.permissions, membership):
            row.update(permissions=kept)
        else:
            _revoke(actor, row)


def _require_own_or_managed(caller: SiteCaller, token: SiteToken) -> None:
    """Any token can rotate or revoke itself."""
    if not (isinstance(caller, TokenCaller) and caller.token.lineage == token.lineage):
        caller.require_permission(Permission.WRITE_TOKENS)


def _allow(caller: SiteCaller, wish: Wish) -> None:
    quotas.TOKENS.spend(caller)
    for key in set(wish.sites or ()) - caller.owned_among(wish.sites or ()):
        caller.require_site(key)


def _issue_child(actor: Actor, parent: SiteToken, wish: Wish) -> Issued:
    parent = _lock_live(parent)
    if wider := set(wish.permissions or ()) - expand(parent.permissions):
        raise Forbidden(f"The parent token lacks `{min(wider)}`.", code="missing_permission")
    if parent.allowed_networks and not all(
        _within(net, parent.allowed_networks) for net in wish.allowed_networks or ()
    ):
        raise Forbidden("A token's networks must lie within its parent's.", code="missing_permission")
    if parent.public_key and wish.public_key not in (None, parent.public_key):
        raise Forbidden(
            "A key-bound token can only make tokens bound to the same key.", code="missing_permission"
        )
    usual = [name for name in parent.permissions if name in expand(DEFAULT_PERMISSIONS)]
    return _issue(actor, _copy(parent, parent=parent, permissions=usual, expires_at=parent.expires_at), wish)


def _copy(token: SiteToken, **changes: Any) -> SiteToken:
    return SiteToken(**{name: getattr(token, name) for name in _INHERITED}, **changes)


def _issue(actor: Actor, token: SiteToken, wish: Wish) -> Issued:
    for name in ("name", "permissions", "sites", "allowed_networks", "public_key", "member"):
        if value := getattr(wish, name):
            setattr(token, name, value)
    if wish.expires_at:
        token.final_expiry = min(wish.expires_at, token.final_expiry or wish.expires_at)
        token.expires_at = min(wish.expires_at, token.expires_at)
    if token.member_id:
        _fit_role(token, token.member_id, wish)
    token.permissions = [str(name) for name in dict.fromkeys(token.permissions)]
    secret = token.new_secret()
    token.save()
    audit.record(actor, Event.TOKEN_ISSUED, token.uuid, tenant=token.tenant_id, permissions=token.permissions)
    return token, secret


def _fit_role(token: SiteToken, member_id: UUID, wish: Wish) -> None:
    membership = found(Membership.objects.filter(pk=member_id).first())
    if wider := set(wish.permissions or ()) - PERMISSIONS_OF[membership.role]:
        raise Forbidden(f"That member's role does not allow `{min(wider)}`.", code="missing_permission")
    token.permissions = _allowed_by_role(token.permissions, membership)


def _allowed_by_role(permissions: list[str], membership: Membership) -> list[str]:
    """Return the permissions that the role allows. A refused one leaves the reading that it included."""
    allowed = PERMISSIONS_OF[membership.role]
    kept = [name for name in permissions if name in allowed]
    left = (expand(permissions) & allowed) - expand(kept)
    return kept + [name for name in Permission.values if name in left]


def _revoke(actor: Actor, tokens: QuerySet[SiteToken]) -> None:
    for uuid, tenant_id in tokens.values_list("uuid", "tenant"):
        audit.record(actor, Event.TOKEN_REVOKED, uuid, tenant=tenant_id)
    tokens.update(revoked_at=timezone.now())


def _within(network: str, allowed: list[str]) -> bool:
    inner = ip_network(network)
    return any(inner[0] in outer and inner[-1] in outer for outer in map(ip_network, allowed))


def _lock_live(token: SiteToken) -> SiteToken:
    people.lock(token.tenant_id)
    live = access.live_tokens().filter(pk=token.pk).first()
    if live is None:
        raise Unauthenticated("That token has expired or been revoked.")
    return live
