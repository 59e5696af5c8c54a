"""The caller of a request, which `access` and `actions` check permissions against."""

from django.http import HttpRequest
from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.problems import Unauthenticated
from apps.core.rate_limits import address_key


class Caller:
    """The caller of one request. This base class is anonymous, and has no permissions."""

    def __init__(self, actor: Actor, rate_limit_key: object) -> None:
        self.actor = actor
        self.rate_limit_key = rate_limit_key
        # The origins whose ownership this request checked. A replay of its response checks them again.
        self.relied_on: set[str] = set()

    def require_permission(self, permission: str) -> None:
        """Raise a `Problem` unless the caller has the permission."""
        raise Unauthenticated

    def require_second_factor(self) -> None:
        """Raise without a recent second factor. A token passes, as issuing it needed one or a proof."""

    def require_valid_credential(self) -> None:
        """Raise if the caller's token or session has ended since the request was authenticated."""

    def require_origins(self, origins: list[str]) -> None:
        """Raise unless the caller still owns these origins, which a stored response relied on."""


ANONYMOUS = "anonymous"


def anonymous_caller(request: HttpRequest | Request) -> Caller:
    """Return an anonymous caller, rate-limited by its IP address."""
    address = client_address(request)
    return Caller(Actor(ANONYMOUS, address), address_key(address))


def client_address(request: HttpRequest | Request) -> str | None:
    """Return the client's IP address. Middleware has already applied X-Forwarded-For."""
    return request.META.get("REMOTE_ADDR") or None
