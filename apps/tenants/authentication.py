"""DRF authentication by site token and by enrollment secret."""

import time
from datetime import timedelta
from ipaddress import ip_address, ip_network

from django.conf import settings
from django.db import IntegrityError, transaction
from django.utils import timezone
from rest_framework.request import Request

from apps.core.authentication import BearerAuthentication
from apps.core.callers import client_address
from apps.core.credentials import hash_secret
from apps.core.database.prepared import RowsBy
from apps.core.problems import Unauthenticated
from apps.tenants.access import ApplicantCaller, TokenCaller
from apps.tenants.models import Authorization, SiteToken, UsedNonce
from ucap import possession

# Writing the time on every call would make each read a write to one contended row.
LAST_USE_PRECISION = timedelta(minutes=1)

_tokens_by_hash = RowsBy(SiteToken, "secret_hash")


class SiteAuthentication(BearerAuthentication):
    """Authenticates a site token.

    The token's row is read on every call, so that a revocation applies at once on every node.
    """

    scheme_name = "siteToken"
    description = "An `access_token`. If it is bound to a key, each call also needs an RFC 9421 signature."

    def accepts(self, token: SiteToken) -> bool:
        return token.revoked_at is None and token.expires_at > timezone.now()

    def find_caller(self, secret_hash: str, request: Request) -> TokenCaller | None:
        token = next(filter(self.accepts, _tokens_by_hash([secret_hash])), None)
        if token is None:
            return None
        address = client_address(request)
        if token.allowed_networks and not _is_allowed(address, token.allowed_networks):
            raise Unauthenticated(f"This token may not be used from {address}.", code="address_not_allowed")
        if token.public_key:
            _require_possession(token, token.public_key, request)
        now = timezone.now()
        if token.last_used_at is None or now - token.last_used_at > LAST_USE_PRECISION:
            SiteToken.objects.filter(pk=token.pk).update(last_used_at=now)
        return TokenCaller(token, address)


class RotationAuthentication(SiteAuthentication):
    """Also accepts a token that has been rotated, until its successor is first used.

    A client that never got the answer to its rotation has only the old token with which to ask again.
    """

    scheme_name = "rotatingToken"
    description = "An `access_token`, even one that this same call has already replaced."

    def accepts(self, token: SiteToken) -> bool:
        successor = token.successor
        return super().accepts(successor if successor and not successor.last_used_at else token)


class EnrollmentAuthentication(BearerAuthentication):
    """Authenticates an authorization's enrollment secret."""

    scheme_name = "enrollmentSecret"
    description = "The `enrollment_secret` of this authorization."

    def find_caller(self, secret_hash: str, request: Request) -> ApplicantCaller | None:
        authorization = Authorization.objects.filter(secret_hash=secret_hash).first()
        return ApplicantCaller(authorization, client_address(request)) if authorization else None


def _is_allowed(address: str | None, networks: list[str]) -> bool:
    return address is not None and any(ip_address(address) in ip_network(network) for network in networks)


def _require_possession(token: SiteToken, jwk: dict[str, str], request: Request) -> None:
    """Check the signature on a key-bound token's call, and record its nonce so that it cannot be replayed."""
    url = settings.UCAP_BASE_URL + request.get_full_path()
    body = (request.parser_context or {})["view"].body
    try:
        nonce = possession.check_call(jwk, str(request.method), url, request.headers, body, time.time())
        with transaction.atomic():
            UsedNonce.objects.create(digest=hash_secret(f"{token.uuid} {nonce}"))
    except possession.PossessionError as error:
        raise Unauthenticated(str(error), code="invalid_signature") from None
    except IntegrityError:
        raise Unauthenticated(
            "This signature was used before. Sign each call anew.", code="replayed_signature"
        ) from None
