"""Site administrators' credentials, and what they reach."""

from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone
from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.callers import BearerAuthentication, Caller, client_address
from apps.core.endpoint import Endpoint
from apps.core.problems import Forbidden, NotFound
from apps.core.rate_limits import MINUTE, Limit
from apps.tenants import sites
from apps.tenants.models import Authorization, Claim, Permission, SiteToken
from apps.tenants.ownership import Ownership

# Writing the time on every call would make each read a write to one contended row.
LAST_USE_PRECISION = timedelta(minutes=1)


class SiteCaller(Caller):
    def __init__(self, token: SiteToken, address: str | None) -> None:
        # Counted by tenant, so that more tokens buy no more calls.
        super().__init__(Actor(f"token:{token.uuid}", address, token.tenant_id), token.tenant_id)
        self.token = token
        self.tenant_id = token.tenant_id

    def require_permission(self, permission: str) -> None:
        if permission not in self.token.permissions:
            raise Forbidden(f"This token lacks `{permission}`.", code="missing_permission")

    def parts_of(self, key: str) -> list[str]:
        """The parts of a site that the token is scoped to, whoever owns them."""
        if self.token.sites is None:
            return [key]
        return [part for allowed in self.token.sites if (part := sites.narrower(allowed, key))]

    def owns(self, key: str, holder: Claim | None) -> bool:
        if holder is None or holder.tenant_id != self.tenant_id or key not in self.parts_of(key):
            return False
        self.relied_on.add(key)
        return True

    def owned_among(self, keys: Iterable[str]) -> set[str]:
        wanted = set(keys)
        ownership = Ownership(wanted)
        return {key for key in wanted if self.owns(key, ownership.holder(key))}

    def require_site(self, key: str) -> None:
        """For a site that the caller named. The answer is the same whether or not another tenant owns it."""
        if not self.owned_among([key]):
            raise Forbidden(
                f"This token does not cover {sites.describe(key)}. Each host, `www` included, "
                "is enrolled on its own, and a whole domain needs a domain-wide claim.",
                code="origin_not_covered",
            )

    def recheck(self, origins: list[str]) -> None:
        if self.owned_among(origins) != set(origins):
            raise Forbidden("This token no longer covers that call's origin.", code="origin_not_covered")


def live_tokens() -> QuerySet[SiteToken]:
    return SiteToken.objects.filter(revoked_at=None, expires_at__gt=timezone.now())


def access_token(caller: SiteCaller, uuid: UUID) -> SiteToken:
    """The caller's own token or, with `tokens:write`, one that descends from it."""
    if uuid == caller.token.uuid:
        return caller.token
    caller.require_permission(Permission.WRITE_TOKENS)
    token = next((token for token in family(caller.token) if token.uuid == uuid), None)
    if token is None:
        raise NotFound
    return token


def family(token: SiteToken) -> list[SiteToken]:
    """A token and its live descendants."""
    children: dict[UUID | None, list[SiteToken]] = {}
    for candidate in live_tokens().filter(tenant_id=token.tenant_id):
        children.setdefault(candidate.parent_id, []).append(candidate)
    members = [token]
    for member in members:
        members += children.get(member.uuid, [])
    return members


class SiteAuthentication(BearerAuthentication):
    scheme_name = "siteToken"
    description = "The `access_token` from enrollment."

    def usable_tokens(self) -> QuerySet[SiteToken]:
        return live_tokens()

    def find(self, secret_hash: str, request: Request) -> SiteCaller | None:
        token = self.usable_tokens().filter(secret_hash=secret_hash).first()
        if token is None:
            return None
        now = timezone.now()
        if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
            SiteToken.objects.filter(pk=token.pk).update(last_used_at=now)
        return SiteCaller(token, client_address(request))


class RotationAuthentication(SiteAuthentication):
    """A client that never got the answer to its rotation has only the old token with which to ask again."""

    scheme_name = "rotatingToken"
    description = "An `access_token`, even one that this same call has already replaced."

    def usable_tokens(self) -> QuerySet[SiteToken]:
        unclaimed = live_tokens().filter(last_used_at=None)
        return live_tokens() | SiteToken.objects.filter(successor__in=unclaimed)


class SiteEndpoint(Endpoint):
    authentication_classes = [SiteAuthentication]
    # With batches of 1,000, enough to check a day's log of a very large site in minutes.
    rate_limit = Limit("site", 600, MINUTE)
    caller: SiteCaller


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


class EnrollmentAuthentication(BearerAuthentication):
    scheme_name = "enrollmentSecret"
    description = "The `enrollment_secret` of this authorization."

    def find(self, secret_hash: str, request: Request) -> Applicant | None:
        authorization = Authorization.objects.filter(secret_hash=secret_hash).first()
        return Applicant(authorization, client_address(request)) if authorization else None


class EnrollmentEndpoint(Endpoint):
    authentication_classes = [EnrollmentAuthentication]
    # Room to poll five times a second.
    rate_limit = Limit("authorization", 300, MINUTE)
    caller: Applicant
