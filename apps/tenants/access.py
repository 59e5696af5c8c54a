"""What each role in an organisation allows, and what each permission includes."""

import re
from collections import defaultdict
from collections.abc import Iterable
from uuid import UUID

from ada_url import idna_to_ascii
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts import sessions
from apps.accounts.authentication import StaffCaller, UserCaller
from apps.accounts.roles import StaffPermission
from apps.core.audit import Actor
from apps.core.callers import Caller, client_address
from apps.core.problems import Forbidden, NotFound, Unauthenticated, require_found
from apps.tenants import overlaps, ownership, sites
from apps.tenants.models import (
    Authorization,
    AuthorizationStatus,
    Claim,
    Dispute,
    DisputeStatus,
    HistoryRequest,
    Invitation,
    Membership,
    Permission,
    Role,
    SiteToken,
    Tenant,
)
from apps.tenants.models.claims import Challenged
from apps.tenants.models.enrollment import CANCELLED, RESTART_WINDOW
from apps.tenants.ownership import Ownership

# People, settings and the organisation's data. No token has it.
MANAGE = "organisation:manage"
# Rechecks and webhooks make the portal call other servers, so they are for callers that may write something.
ANY_WRITE = "any:write"
READ_PERMISSIONS = [Permission.READ_REQUESTS, Permission.READ_REPORTS, Permission.READ_EXCLUSIONS]

_INCLUDED: dict[str, list[str]] = {
    Permission.WRITE_REPORTS: [Permission.READ_REPORTS, ANY_WRITE],
    Permission.WRITE_EXCLUSIONS: [Permission.READ_EXCLUSIONS, ANY_WRITE],
    Permission.WRITE_ORIGINS: [ANY_WRITE],
    Permission.WRITE_TOKENS: [ANY_WRITE],
}


def expand_permissions(permissions: Iterable[str]) -> set[str]:
    """Return these permissions and those that they include."""
    return {each for name in permissions for each in (name, *_INCLUDED.get(name, ()))}


ROLE_PERMISSIONS: dict[str, set[str]] = {
    Role.READ_ONLY: expand_permissions(READ_PERMISSIONS),
    Role.MEMBER: expand_permissions(Permission),
    Role.OWNER: expand_permissions([*Permission, MANAGE]),
}


class SiteCaller(Caller):
    """Acts for one tenant, by a token or as a member who has signed in."""

    # The user behind the call, if one is known.
    person_id: int | None = None
    # A token or a role replaces these. Background work, whose action was already allowed, keeps them.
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
        return "Your role in this organisation does not allow that. One of its owners can change it."

    def covered_parts(self, key: str) -> list[str]:
        """The parts of a site that the caller is scoped to, whoever owns them."""
        return [key]

    def owns(self, key: str, holder: Claim | None, *, in_good_standing: bool = False) -> bool:
        """Reading records and revoking exclusions need good standing: the proof must still be published."""
        if holder is None or holder.tenant_id != self.tenant_id or key not in self.covered_parts(key):
            return False
        if in_good_standing and holder.suspended:
            return False
        self.relied_on.add(key)
        return True

    def filter_owned(self, keys: Iterable[str]) -> set[str]:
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

    def require_origins(self, origins: list[str]) -> None:
        if self.filter_owned(origins) != set(origins):
            raise Forbidden("Your access no longer covers that call's origin.", code="origin_not_covered")


class TokenCaller(SiteCaller):
    def __init__(self, token: SiteToken, address: str | None) -> None:
        # Counted by tenant, so that more tokens buy no more calls.
        tenant_id = token.tenant_id
        super().__init__(Actor(f"token:{token.uuid}", address, tenant_id), tenant_id, tenant_id)
        self.token, self.person_id = token, token.made_by_id
        self.permissions = expand_permissions(token.permissions)

    def explain_refusal(self, permission: str) -> str:
        lacking = "a `:write` permission" if permission == ANY_WRITE else f"`{permission}`"
        return f"This token lacks {lacking}."

    def require_valid_credential(self) -> None:
        # A token that was already replaced can only be replaying its rotation.
        if not self.token.revoked_at and not list_live_tokens().filter(pk=self.token.pk).exists():
            raise Unauthenticated

    def covered_parts(self, key: str) -> list[str]:
        if self.token.sites is None:
            return [key]
        return [part for allowed in self.token.sites if (part := sites.intersection(allowed, key))]


class MemberCaller(SiteCaller):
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

    def require_valid_credential(self) -> None:
        if not Membership.objects.filter(pk=self.membership.pk, role=self.membership.role).exists():
            raise NotFound


class ApplicantCaller(Caller):
    def __init__(self, authorization: Authorization, address: str | None) -> None:
        super().__init__(Actor(f"authorization:{authorization.uuid}", address), authorization.uuid)
        self._authorization = authorization

    def authorization(self, uuid: UUID) -> Authorization:
        if uuid != self._authorization.uuid:
            raise NotFound
        return self._authorization

    def require_origins(self, origins: list[str]) -> None:
        claim = self._authorization.claim
        if claim and claim.ended_at:
            raise Forbidden("The claim that this authorization proved has ended.", code="origin_not_covered")


def list_live_tokens() -> QuerySet[SiteToken]:
    return SiteToken.objects.filter(revoked_at=None, expires_at__gt=timezone.now())


def list_token_and_descendants(token: SiteToken) -> QuerySet[SiteToken]:
    """A token and its live descendants."""
    children: dict[UUID | None, list[UUID]] = defaultdict(list)
    for uuid, parent in list_live_tokens().filter(tenant_id=token.tenant_id).values_list("uuid", "parent"):
        children[parent].append(uuid)
    members = [token.uuid]
    for member in members:
        members += children[member]
    return SiteToken.objects.filter(pk__in=members)


def list_managed_tokens(caller: TokenCaller) -> QuerySet[SiteToken]:
    """The calling token and its live descendants."""
    caller.require_permission(Permission.WRITE_TOKENS)
    return list_token_and_descendants(caller.token)


def get_token(caller: TokenCaller, uuid: UUID) -> SiteToken:
    """The caller's own token or, with `tokens:write`, a descendant. An old id leads to its successor."""
    named = SiteToken.objects.filter(uuid=uuid, tenant_id=caller.tenant_id).first()
    if named and named.lineage == caller.token.lineage:
        return caller.token
    return require_found(list_managed_tokens(caller).filter(lineage=require_found(named).lineage).first())


def visible_tokens(caller: MemberCaller) -> QuerySet[SiteToken]:
    """Live or not. Owners see them all, and others their own."""
    caller.require_permission(Permission.WRITE_TOKENS)
    tokens = SiteToken.objects.filter(tenant_id=caller.tenant_id).select_related("member__user", "made_by")
    return tokens if caller.can(MANAGE) else tokens.filter(member=caller.membership)


def get_claim(caller: SiteCaller, uuid: UUID) -> Claim:
    """A live claim, the whole of which the token covers."""
    claim = Claim.objects.filter(uuid=uuid, ended_at=None).first()
    return require_found(claim if claim and caller.owns(claim.site, claim) else None)


def list_history_requests(caller: SiteCaller, claim: Claim) -> QuerySet[HistoryRequest]:
    caller.require_permission(Permission.READ_REQUESTS)
    return claim.history_requests.all()


def get_dispute(caller: SiteCaller, uuid: UUID) -> Dispute:
    dispute = Dispute.objects.filter(uuid=uuid, claim__tenant_id=caller.tenant_id).first()
    return require_found(dispute if dispute and dispute.site in caller.covered_parts(dispute.site) else None)


class OwnedSites:
    def __init__(self, caller: SiteCaller) -> None:
        self._caller = caller
        self._live = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)

    @cached_property
    def parts(self) -> list[tuple[Claim, str]]:
        """Each live claim, cut down to the part that the token covers."""
        return [(claim, part) for claim in self._live for part in self._caller.covered_parts(claim.site)]

    @cached_property
    def keys(self) -> list[str]:
        """The sites of `parts`, which are much cheaper to fetch than the claims."""
        return [part for site in self._sites for part in self._caller.covered_parts(site)]

    def claims(self) -> QuerySet[Claim]:
        reached = [site for site in self._sites if self._caller.covered_parts(site)]
        return self._live.all() if len(reached) == len(self._sites) else self._live.filter(site__in=reached)

    def as_q(self) -> Q:
        beneath: dict[str, list[str]] = defaultdict(list)
        under_domains = sites.within_any(list(filter(sites.is_domain, self._sites)))
        for inner in Claim.objects.filter(under_domains, ended_at=None).values_list("site", flat=True):
            for domain in sites.covering_keys(inner)[1:]:
                beneath[domain].append(inner)

        whole, carved = [], []
        for site in self._sites:
            for part in self._caller.covered_parts(site):
                # A more specific claim wins. If it is the tenant's own, it has its own part.
                if overriding := [inner for inner in beneath[site] if sites.intersection(inner, part)]:
                    carved.append(sites.within(part) & ~sites.within_any(overriding))
                else:
                    whole.append(part)
        return sites.any_of([sites.within_any(whole), *carved])

    @cached_property
    def _sites(self) -> list[str]:
        return list(self._live.values_list("site", flat=True))


def list_disputes_for_staff(staff: StaffCaller) -> QuerySet[Dispute]:
    staff.require_permission(StaffPermission.READ)
    return Dispute.objects.select_related("claim__tenant", "challenger__tenant")


def list_history_requests_for_staff(staff: StaffCaller) -> QuerySet[HistoryRequest]:
    staff.require_permission(StaffPermission.READ)
    return HistoryRequest.objects.select_related("claim__tenant")


def list_tenants_for_staff(staff: StaffCaller, owning: str | None = None) -> QuerySet[Tenant]:
    staff.require_permission(StaffPermission.READ)
    if owning is None:
        return Tenant.objects.all()
    holder = ownership.find_holder(owning)
    return Tenant.objects.filter(pk=holder.tenant_id) if holder else Tenant.objects.none()


def search_tenants(
    staff: StaffCaller, *, uuid: UUID | None = None, email: str = "", host: str = ""
) -> QuerySet[Tenant]:
    """An address is a contact's or a member's. A host finds past and present claims on, above or under it."""
    rows = list_tenants_for_staff(staff)
    if uuid:
        return rows.filter(pk=uuid)
    if email:
        joined = Membership.objects.filter(user__email=email).values_list("tenant", flat=True)
        return rows.filter(Q(contact_email=email) | Q(pk__in=list(joined)))
    if host:
        key = sites.domain_key(host)
        claims = Claim.objects.filter(sites.within(key) | Q(site__in=sites.covering_keys(key)))
        return rows.filter(pk__in=claims.values("tenant"))
    return rows


MAX_SEARCH_TERMS = 10


def list_claims(caller: MemberCaller, search: str = "") -> QuerySet[Claim]:
    """`search` is any part of a name, or a pasted URL."""
    rows = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at=None)
    host = search.lower().split("://", 1)[-1].partition("/")[0]
    # A key has the labels in reverse, so each is looked for on its own.
    for label in re.findall(r"[\w-]+", host)[:MAX_SEARCH_TERMS]:
        rows = rows.filter(site__contains=idna_to_ascii(label).decode() or label)
    return rows


def filter_failing(rows: QuerySet[Claim]) -> QuerySet[Claim]:
    return rows.filter(Q(failing_since__isnull=False) | Q(absent_since__isnull=False))


def get_claim_including_ended(caller: MemberCaller, uuid: UUID) -> Claim:
    """Mails link to a site's page, and are often read after the site has gone."""
    return require_found(Claim.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())


def find_own_claim(caller: MemberCaller, site: str) -> Claim | None:
    holder = ownership.find_holder(site)
    return holder if caller.owns(site, holder) else None


def list_former_sites(caller: MemberCaller) -> list[Challenged]:
    """Return a claim or dispute for each site that the organisation held and has lost, the latest first."""
    ended = Claim.objects.filter(tenant_id=caller.tenant_id, ended_at__isnull=False).order_by("-ended_at")
    # A site that was carved out of a domain had no claim of its own.
    carved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status=DisputeStatus.TRANSFERRED)
    latest: dict[str, Challenged] = {}
    for row in [*ended, *carved.order_by("-created_at")]:
        latest.setdefault(row.site, row)
    owned = caller.filter_owned(latest)
    return [row for site, row in latest.items() if site not in owned]


def list_main_addresses_held_by_others(caller: MemberCaller) -> list[tuple[Claim, overlaps.HeldSite]]:
    """Return each main address that one of the organisation's domains lacks, with that domain."""
    domains = list(list_claims(caller).filter(site__endswith="."))
    held = overlaps.held_by_others_by_claim(domains)
    return [(domain, row) for domain in domains for row in held[domain.uuid] if row.is_main_address]


def list_open_disputes(caller: MemberCaller) -> QuerySet[Dispute]:
    unresolved = Dispute.objects.filter(claim__tenant_id=caller.tenant_id, status__in=Dispute.UNRESOLVED)
    return unresolved.order_by("deadline")


def list_unfinished_authorizations(caller: MemberCaller) -> QuerySet[Authorization]:
    """Each site's latest, while it is recent or in dispute."""
    attempts = Authorization.objects.filter(tenant_id=caller.tenant_id)
    later = attempts.filter(site=OuterRef("site"), created_at__gt=OuterRef("created_at"))
    lately = timezone.now() - RESTART_WINDOW
    current = (Q(expires_at__gt=lately) | Q(decided_at__gt=lately)) & ~Exists(later)
    return attempts.filter(Q(outcome=AuthorizationStatus.DISPUTED) | current, claim=None).exclude(
        last_error_code=CANCELLED
    )


def get_authorization(caller: MemberCaller, uuid: UUID) -> Authorization:
    return require_found(Authorization.objects.filter(tenant_id=caller.tenant_id, uuid=uuid).first())


def list_owners(tenant_id: UUID) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant_id=tenant_id, role=Role.OWNER).order_by("created_at")


def needs_owner(tenant: Tenant) -> bool:
    """The tenant that stands in for deleted organisations has no contact, and must never get one."""
    return bool(tenant.contact_email) and not list_owners(tenant.uuid).exists()


def is_last_owner(membership: Membership) -> bool:
    return (
        membership.role == Role.OWNER
        and not list_owners(membership.tenant_id).exclude(pk=membership.pk).exists()
    )


def list_members(caller: MemberCaller) -> QuerySet[Membership]:
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def get_member(caller: MemberCaller, uuid: UUID) -> Membership:
    """To change or remove."""
    if uuid != caller.membership.uuid:
        caller.require_permission(MANAGE)
    return require_found(list_members(caller).filter(uuid=uuid).first())


def require_first_token(caller: TokenCaller) -> None:
    caller.require_permission(Permission.WRITE_TOKENS)
    if not caller.token.is_first:
        raise Forbidden("Only the organisation's first token manages its members.", code="missing_permission")


def list_members_for_token(caller: TokenCaller) -> QuerySet[Membership]:
    require_first_token(caller)
    return Membership.objects.filter(tenant_id=caller.tenant_id).select_related("user")


def list_memberships(caller: UserCaller) -> QuerySet[Membership]:
    sites = Count("tenant__claim", filter=Q(tenant__claim__ended_at=None))
    return Membership.objects.filter(user=caller.user).select_related("tenant").annotate(sites=sites)


def list_sent_invitations(caller: MemberCaller) -> QuerySet[Invitation]:
    caller.require_permission(MANAGE)
    return _open_invitations().filter(tenant_id=caller.tenant_id)


def get_sent_invitation(caller: MemberCaller, uuid: UUID) -> Invitation:
    return require_found(list_sent_invitations(caller).filter(uuid=uuid).first())


def list_received_invitations(caller: UserCaller) -> QuerySet[Invitation]:
    """Nobody signs in before confirming their address."""
    return _open_invitations().filter(email=caller.user.email)


def get_received_invitation(caller: UserCaller, uuid: UUID) -> Invitation:
    return require_found(list_received_invitations(caller).filter(uuid=uuid).first())


def _open_invitations() -> QuerySet[Invitation]:
    return (
        Invitation.objects.filter(
            expires_at__gt=timezone.now(), invited_by__role=Role.OWNER, invited_by__user__is_active=True
        )
        .select_related("tenant", "invited_by__user")
        .order_by("created_at")
    )


def can_rotate_token(caller: MemberCaller, token: SiteToken) -> bool:
    """Rotation shows the new secret, with which even an owner could act in another member's name."""
    return token.member_id == caller.membership.uuid or (token.member_id is None and caller.can(MANAGE))


def list_claims_including_ended(caller: MemberCaller) -> QuerySet[Claim]:
    """Return every claim that the organisation has or had. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Claim.objects.filter(tenant_id=caller.tenant_id)


def list_all_authorizations(caller: MemberCaller) -> QuerySet[Authorization]:
    """Return the organisation's authorizations, whoever started them. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Authorization.objects.filter(tenant_id=caller.tenant_id)


def list_all_disputes(caller: MemberCaller) -> QuerySet[Dispute]:
    """Return the disputes over the organisation's claims, open or not. Only owners may read these."""
    caller.require_permission(MANAGE)
    return Dispute.objects.filter(claim__tenant_id=caller.tenant_id).select_related("challenger")


def list_all_history_requests(caller: MemberCaller) -> QuerySet[HistoryRequest]:
    """Return the history requests of all the organisation's live claims. Only owners may read these."""
    caller.require_permission(MANAGE)
    return HistoryRequest.objects.filter(claim__tenant_id=caller.tenant_id, claim__ended_at=None)
