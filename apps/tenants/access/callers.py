"""The callers that act for an organisation: a token, a signed-in member, or an applicant."""

from collections.abc import Iterable
from uuid import UUID

from django.http import HttpRequest
from django.utils.functional import cached_property

from apps.accounts import sessions
from apps.core.audit import Actor
from apps.core.callers import Caller, client_address
from apps.core.problems import Forbidden, NotFound, Unauthenticated, require_found
from apps.tenants import sites
from apps.tenants.access.roles import ANY_WRITE, ROLE_PERMISSIONS, expand_permissions
from apps.tenants.models import (
    Authorization,
    Claim,
    Membership,
    Role,
    SiteToken,
    Tenant,
)
from apps.tenants.ownership import Ownership


class SiteCaller(Caller):
    """A caller that acts for one organisation, by a token or as a signed-in member."""

    # The user behind the call, if one is known.
    person_id: int | None = None
    # Subclasses set the permissions of their token or role. Background work keeps this default, because the
    # action that started it was already allowed.
    permissions: set[str] = ROLE_PERMISSIONS[Role.MEMBER]

    def __init__(self, actor: Actor, rate_limit_key: object, tenant_id: UUID) -> None:
        super().__init__(actor, rate_limit_key)
        self.tenant_id = tenant_id

    @cached_property
    def tenant(self) -> Tenant:
        return Tenant.objects.get(pk=self.tenant_id)

    def can(self, permission: str) -> bool:
        return permission in self.permissions

    def require_permission(self, permission: str) -> None:
        if not self.can(permission):
            raise Forbidden(self.explain_refusal(permission), code="missing_permission")

    def explain_refusal(self, permission: str) -> str:
        """Return the message for a caller that lacks the permission."""
        return "Your role in this organisation does not allow that. One of its owners can change it."

    def covered_parts(self, key: str) -> list[str]:
        """Return the parts of a site that the caller's token is limited to, whoever owns them."""
        return [key]

    def owns(self, key: str, holder: Claim | None, *, in_good_standing: bool = False) -> bool:
        """Return whether `holder`, the site's live claim, is the caller's, and note that in `relied_on`.

        With `in_good_standing`, a suspended claim does not count. Reading records and revoking exclusions
        need that.
        """
        if holder is None or holder.tenant_id != self.tenant_id or key not in self.covered_parts(key):
            return False
        if in_good_standing and holder.suspended:
            return False
        self.relied_on.add(key)
        return True

    def filter_owned(self, keys: Iterable[str]) -> set[str]:
        """Return those of the site keys that the caller owns now."""
        wanted = set(keys)
        ownership = Ownership(wanted)
        return {key for key in wanted if self.owns(key, ownership.holder(key))}

    def find_owned_www_variant(self, key: str) -> str | None:
        """Return the same site with or without `www`, if the caller owns that."""
        variant = sites.find_www_variant(key)
        return variant if variant and self.filter_owned([variant]) else None

    def require_site(self, key: str, *, in_good_standing: bool = False) -> None:
        """Raise Forbidden unless the caller owns the site.

        The error does not reveal whether another organisation owns it.
        """
        holder = Ownership([key]).holder(key)
        if not self.owns(key, holder):
            raise Forbidden(
                f"Your access does not cover {sites.describe(key)}. Each host, www included, "
                "is a site of its own, unless you have proved the whole domain.",
                code="origin_not_covered",
            )
        if not self.owns(key, holder, in_good_standing=in_good_standing):
            detail = f"The proof for {sites.describe(key)} is gone. Restore it to go on."
            raise Forbidden(detail, code="origin_suspended")

    def require_domain_factors(self, domain: str) -> None:
        """Raise without the two factors that a change to an exclusion of a whole domain needs."""
        self.require_second_factor()

    def require_origins(self, origins: list[str]) -> None:
        if self.filter_owned(origins) != set(origins):
            raise Forbidden("Your access no longer covers that call's origin.", code="origin_not_covered")


class TokenCaller(SiteCaller):
    """A caller that authenticated with a site token."""

    def __init__(self, token: SiteToken, address: str | None) -> None:
        # Rate limits count by organisation, so that making more tokens does not allow more calls.
        tenant_id = token.tenant_id
        super().__init__(Actor(f"token:{token.uuid}", address, tenant_id), tenant_id, tenant_id)
        self.token, self.person_id = token, token.made_by_id
        self.permissions = expand_permissions(token.permissions)

    def explain_refusal(self, permission: str) -> str:
        lacking = "a `:write` permission" if permission == ANY_WRITE else f"`{permission}`"
        return f"This token lacks {lacking}."

    def require_valid_credential(self) -> None:
        # A token that was already replaced can only be replaying its rotation.
        if not self.token.revoked_at and not SiteToken.objects.live().filter(pk=self.token.pk).exists():
            raise Unauthenticated

    def covered_parts(self, key: str) -> list[str]:
        if self.token.sites is None:
            return [key]
        return [part for allowed in self.token.sites if (part := sites.intersection(allowed, key))]


class MemberCaller(SiteCaller):
    """A signed-in member of an organisation. Raises NotFound if the user is not a member."""

    def __init__(self, request: HttpRequest, tenant_id: UUID) -> None:
        self.user, self._request = sessions.get_signed_in_user(request), request
        memberships = Membership.objects.filter(user=self.user, tenant_id=tenant_id)
        self.membership = require_found(memberships.select_related("tenant").first())
        self.tenant, self.person_id = self.membership.tenant, self.user.pk
        actor = Actor(f"user:{self.user.uuid}", client_address(request), tenant_id)
        super().__init__(actor, self.user.uuid, tenant_id)
        self.permissions = ROLE_PERMISSIONS[self.membership.role]

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)

    def require_domain_factors(self, domain: str) -> None:
        # The domain's DNS proof is one of the factors, for as long as it is published.
        if self.owns(domain, Ownership([domain]).holder(domain), in_good_standing=True):
            sessions.require_mailbox_or_second_factor(self._request)
        else:
            self.require_second_factor()

    def require_valid_credential(self) -> None:
        if not Membership.objects.filter(pk=self.membership.pk, role=self.membership.role).exists():
            raise NotFound


class ApplicantCaller(Caller):
    """A caller that holds one authorization's enrollment secret, and can use only that authorization."""

    def __init__(self, authorization: Authorization, address: str | None) -> None:
        super().__init__(Actor(f"authorization:{authorization.uuid}", address), authorization.uuid)
        self._authorization = authorization

    def get_authorization(self, uuid: UUID) -> Authorization:
        """Return the caller's own authorization, or raise NotFound for any other id."""
        if uuid != self._authorization.uuid:
            raise NotFound
        return self._authorization

    def require_origins(self, origins: list[str]) -> None:
        claim = self._authorization.claim
        if claim and claim.ended_at:
            raise Forbidden("The claim that this authorization proved has ended.", code="origin_not_covered")
