"""Site tokens. A token can only ever make a narrower one."""

from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.core import audit, database
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, Forbidden, Unauthenticated
from apps.tenants import access
from apps.tenants.models import DEFAULT_PERMISSIONS, Authorization, SiteToken

TOKEN_LIFETIME = timedelta(days=90)
# A proof says who controls a site at the time, so it cannot be saved up to get a token much later.
COLLECTION_WINDOW = timedelta(days=3)

Issued = tuple[SiteToken, str]


@transaction.atomic
def issue_first_token(actor: Actor, authorization: Authorization, permissions: list[str] | None) -> Issued:
    authorization = Authorization.objects.select_for_update().get(pk=authorization.pk)
    claim = authorization.claim
    if claim is None or authorization.decided_at is None:
        raise Conflict(
            f"The authorization is {authorization.status}, not valid.", code="authorization_not_valid"
        )
    if authorization.token_issued:
        raise Conflict("This authorization has already given its one token.", code="token_already_issued")
    if claim.ended_at or timezone.now() > authorization.decided_at + COLLECTION_WINDOW:
        raise Conflict("This proof is too old. Start a new authorization.", code="authorization_expired")
    authorization.token_issued = True
    authorization.save(update_fields=["token_issued"])

    if parent := authorization.requested_by:
        # Otherwise `origins:write` and any one domain would buy full power over the tenant.
        return _issue_child(actor, parent, permissions, [claim.site])
    return _issue(
        actor,
        tenant_id=claim.tenant_id,
        permissions=permissions or DEFAULT_PERMISSIONS,
        expires_at=timezone.now() + TOKEN_LIFETIME,
    )


@transaction.atomic
def rotate_token(actor: Actor, token: SiteToken) -> Issued:
    """Replace a token with one of the same power and a new lifetime. Its children pass to the new one."""
    token = _lock_live(token)
    expires_at = timezone.now() + TOKEN_LIFETIME
    successor, secret = _issue(
        actor,
        tenant_id=token.tenant_id,
        parent=token.parent,
        permissions=token.permissions,
        sites=token.sites,
        expires_at=min(expires_at, token.parent.expires_at) if token.parent else expires_at,
    )
    SiteToken.objects.filter(parent=token).update(parent=successor)
    Authorization.objects.filter(requested_by=token).update(requested_by=successor)
    SiteToken.objects.filter(pk=token.pk).update(revoked_at=timezone.now(), successor=successor)
    audit.record(actor, Event.TOKEN_ROTATED, token.uuid, successor=str(successor.uuid))
    return successor, secret


@transaction.atomic
def revoke_token(actor: Actor, token: SiteToken) -> None:
    revoked = [member.uuid for member in access.family(_lock_live(token))]
    SiteToken.objects.filter(pk__in=revoked).update(revoked_at=timezone.now())
    for uuid in revoked:
        audit.record(actor, Event.TOKEN_REVOKED, uuid, tenant=token.tenant_id)


def _issue_child(
    actor: Actor, parent: SiteToken, permissions: list[str] | None, sites: list[str] | None
) -> Issued:
    parent = _lock_live(parent)
    permissions = permissions or [name for name in DEFAULT_PERMISSIONS if name in parent.permissions]
    if wider := set(permissions) - set(parent.permissions):
        raise Forbidden(f"The parent token lacks `{min(wider)}`.", code="missing_permission")
    return _issue(
        actor,
        tenant_id=parent.tenant_id,
        parent=parent,
        permissions=permissions,
        sites=sites or parent.sites,
        expires_at=parent.expires_at,
    )


def _issue(actor: Actor, **fields: Any) -> Issued:
    token = SiteToken(**fields)
    token.permissions = [str(name) for name in dict.fromkeys(token.permissions)]
    secret = token.new_secret()
    token.save()
    audit.record(actor, Event.TOKEN_ISSUED, token.uuid, tenant=token.tenant_id, permissions=token.permissions)
    return token, secret


def _lock_live(token: SiteToken) -> SiteToken:
    """A tenant's token changes take turns, so that no new token slips past its parent's revocation."""
    database.lock_until_commit(f"tokens-{token.tenant_id}")
    live = access.live_tokens().filter(pk=token.pk).first()
    if live is None:
        raise Unauthenticated("That token has expired or been revoked.")
    return live
