"""Authorised reads of site tokens."""

from collections import defaultdict
from uuid import UUID

from django.db.models import QuerySet

from apps.core.problems import require_found
from apps.tenants.access.callers import MemberCaller, TokenCaller
from apps.tenants.access.roles import MANAGE
from apps.tenants.models import (
    Permission,
    SiteToken,
)


def list_live_tokens() -> QuerySet[SiteToken]:
    """Return the unexpired, unrevoked tokens of all organisations. The caller must filter them."""
    return SiteToken.objects.live()


def list_token_and_descendants(token: SiteToken) -> QuerySet[SiteToken]:
    """Return a token and the live tokens made from it, directly or indirectly."""
    children: dict[UUID | None, list[UUID]] = defaultdict(list)
    for uuid, parent in list_live_tokens().filter(tenant_id=token.tenant_id).values_list("uuid", "parent"):
        children[parent].append(uuid)
    members = [token.uuid]
    for member in members:
        members += children[member]
    return SiteToken.objects.filter(pk__in=members)


def list_managed_tokens(caller: TokenCaller) -> QuerySet[SiteToken]:
    """Return the calling token and its live descendants. Needs `tokens:write`."""
    caller.require_permission(Permission.WRITE_TOKENS)
    return list_token_and_descendants(caller.token)


def get_token(caller: TokenCaller, uuid: UUID) -> SiteToken:
    """Return the caller's own token or, with `tokens:write`, a descendant.

    The id of a token that has been rotated returns its successor.
    """
    named = SiteToken.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    if named and named.lineage == caller.token.lineage:
        return caller.token
    return require_found(list_managed_tokens(caller).filter(lineage=require_found(named).lineage).first())


def visible_tokens(caller: MemberCaller) -> QuerySet[SiteToken]:
    """Return the tokens that a member may see, live or not: all for an owner, otherwise their own."""
    caller.require_permission(Permission.WRITE_TOKENS)
    tokens = SiteToken.objects.filter(tenant_id=caller.tenant_id).select_related("member__user", "made_by")
    return tokens if caller.can(MANAGE) else tokens.filter(member=caller.membership)


def can_rotate_token(caller: MemberCaller, token: SiteToken) -> bool:
    """Return whether the token is the member's own or, for an owner, the organisation's.

    Rotation shows the new secret, with which an owner could otherwise act in another member's name.
    """
    return token.member_id == caller.membership.uuid or (token.member_id is None and caller.can(MANAGE))


def get_visible_token(caller: MemberCaller, uuid: UUID) -> SiteToken:
    return require_found(visible_tokens(caller).filter(uuid=uuid).first())
