"""What a site administrator's credential reaches."""

from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts import sessions
from apps.core.audit import Actor
from apps.core.callers import Caller, client_address
from apps.core.problems import Forbidden, NotFound, Unauthenticated, found
from apps.tenants import sites
from apps.tenants.models import (
    Authorization,
    Claim,
    Dispute,
    HistoryRequest,
    Membership,
    Permission,
    Role,
    SiteToken,
    Tenant,
)
from apps.tenants.ownership import Ownership
from apps.tenants.roles import ANY_WRITE, MANAGE, PERMISSIONS_OF, expand


class SiteCaller(Caller):
    """Acts for one tenant, by a token or as a member who has signed in."""

    # The user behind the call, if one is known.
    person_id: int | None = None
    # A token or a role replaces these. Background work, whose action was already allowed, keeps them.
    permissions: set[str] = PERMISSIONS_OF[Role.MEMBER]

    def __init__(self, actor: Actor, counted_as: object, tenant_id: UUID) -> None:
        super().__init__(actor, counted_as)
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
        return "Your role in this organisation does not allow that. One of its owners can change it."

    def parts_of(self, key: str) -> list[str]:
        """The parts of a site that the caller is scoped to, whoever owns them."""
        return [key]

    def owns(self, key: str, holder: Claim | None, *, in_good_standing: bool = False) -> bool:
        """Reading records and revoking exclusions need good standing: the proof must still be published."""
        if holder is None or holder.tenant_id != self.tenant_id or key not in self.parts_of(key):
            return False
        if in_good_standing and holder.suspended:
            return False
        self.relied_on.add(key)
        return True

    def owned_among(self, keys: Iterable[str]) -> set[str]:
        wanted = set(keys)
        ownership = Ownership(wanted)
        return {key for key in wanted if self.owns(key, ownership.holder(key))}

    def require_site(self, key: str, *, in_good_standing: bool = False) -> None:
        """For a site that the caller named. The answer is the same whether or not another tenant owns it."""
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

    def recheck(self, origins: list[str]) -> None:
        if self.owned_among(origins) != set(origins):
            raise Forbidden("Your access no longer covers that call's origin.", code="origin_not_covered")


class TokenCaller(SiteCaller):
    def __init__(self, token: SiteToken, address: str | None) -> None:
        # Counted by tenant, so that more tokens buy no more calls.
        tenant_id = token.tenant_id
        super().__init__(Actor(f"token:{token.uuid}", address, tenant_id), tenant_id, tenant_id)
        self.token, self.person_id = token, token.made_by_id
        self.permissions = expand(token.permissions)

    def explain_refusal(self, permission: str) -> str:
        lacking = "a `:write` permission" if permission == ANY_WRITE else f"`{permission}`"
        return f"This token lacks {lacking}."

    def reconfirm(self) -> None:
        # A token that was already replaced can only be replaying its rotation.
        if not self.token.revoked_at and not live_tokens().filter(pk=self.token.pk).exists():
            raise Unauthenticated

    def parts_of(self, key: str) -> list[str]:
        if self.token.sites is None:
            return [key]
        return [part for allowed in self.token.sites if (part := sites.narrower(allowed, key))]


class MemberCaller(SiteCaller):
    def __init__(self, request: HttpRequest, tenant_id: UUID) -> None:
        self.user, self._request = sessions.get_signed_in_user(request), request
        memberships = Membership.objects.filter(user=self.user, tenant_id=tenant_id)
        self.membership = found(memberships.select_related("tenant").first())
        self.tenant, self.person_id = self.membership.tenant, self.user.pk
        actor = Actor(f"user:{self.user.uuid}", client_address(request), tenant_id)
        super().__init__(actor, self.user.uuid, tenant_id)
        self.permissions = PERMISSIONS_OF[self.membership.role]

    def require_second_factor(self) -> None:
        sessions.require_second_factor(self._request)

    def reconfirm(self) -> None:
        if not Membership.objects.filter(pk=self.membership.pk, role=self.membership.role).exists():
            raise NotFound


class Applicant(Caller):
    def __init__(self, authorization: Authorization, address: str | None) -> None:
        super().__init__(Actor(f"authorization:{authorization.uuid}", address), authorization.uuid)
        self._authorization = authorization

    def authorization(self, uuid: UUID) -> Authorization:
        if uuid != self._authorization.uuid:
            raise NotFound
        return self._authorization

    def recheck(self, origins: list[str]) -> None:
        claim = self._authorization.claim
        if claim and claim.ended_at:
            raise Forbidden("The claim that this authorization proved has ended.", code="origin_not_covered")


def live_tokens() -> QuerySet[SiteToken]:
    return SiteToken.objects.filter(revoked_at=None, expires_at__gt=timezone.now())


def family(token: SiteToken) -> QuerySet[SiteToken]:
    """A token and its live descendants."""
    children: dict[UUID | None, list[UUID]] = defaultdict(list)
    for uuid, parent in live_tokens().filter(tenant_id=token.tenant_id).values_list("uuid", "parent"):
        children[parent].append(uuid)
    members = [token.uuid]
    for member in members:
        members += children[member]
    return SiteToken.objects.filter(pk__in=members)


def tokens_made_from(caller: TokenCaller) -> QuerySet[SiteToken]:
    """The calling token and its live descendants."""
    caller.require_permission(Permission.WRITE_TOKENS)
    return family(caller.token)


def access_token(caller: TokenCaller, uuid: UUID) -> SiteToken:
    """The caller's own token or, with `tokens:write`, a descendant. An old id leads to its successor."""
    named = SiteToken.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    if named and named.lineage == caller.token.lineage:
        return caller.token
    return found(tokens_made_from(caller).filter(lineage=found(named).lineage).first())


def tokens_seen_by(caller: MemberCaller) -> QuerySet[SiteToken]:
    """Live or not. Owners see them all, and others their own."""
    caller.require_permission(Permission.WRITE_TOKENS)
    tokens = SiteToken.objects.filter(tenant_id=caller.tenant_id).select_related("member__user", "made_by")
    return tokens if caller.can(MANAGE) else tokens.filter(member=caller.membership)


def access_claim(caller: SiteCaller, uuid: UUID) -> Claim:
    """A live claim, the whole of which the token covers."""
    claim = Claim.objects.filter(uuid=uuid, ended_at=None).first()
    return found(claim if claim and caller.owns(claim.site, claim) else None)


def history_requests(caller: SiteCaller, claim: Claim) -> QuerySet[HistoryRequest]:
    caller.require_permission(Permission.READ_REQUESTS)
    return claim.history_requests.all()


def access_dispute(caller: SiteCaller, uuid: UUID) -> Dispute:
    dispute = Dispute.objects.filter(uuid=uuid, claim__tenant_id=caller.tenant_id).first()
    return found(dispute if dispute and dispute.site in caller.parts_of(dispute.site) else None)
