"""Who is calling, as every endpoint needs to know it."""

from django.http import HttpRequest
from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.problems import Unauthenticated
from apps.core.rate_limits import address_key


class Caller:
    """Lives for one call. This base class is the anonymous caller."""

    def __init__(self, actor: Actor, rate_limit_key: object) -> None:
        self.actor = actor
        self.rate_limit_key = rate_limit_key
        # The origins that this call's answer depends on owning.
        self.relied_on: set[str] = set()

    def require_permission(self, permission: str) -> None:
        raise Unauthenticated

    def require_second_factor(self) -> None:
        """Before a high-impact action. A token passes: it was issued behind one, or by a proof."""

    def require_valid_credential(self) -> None:
        """Refuse the call if its credential has ended since it was authenticated."""

    def require_origins(self, origins: list[str]) -> None:
        """Refuse to replay an answer unless what it relied on still holds."""


ANONYMOUS = "anonymous"


def anonymous_caller(request: HttpRequest | Request) -> Caller:
    address = client_address(request)
    return Caller(Actor(ANONYMOUS, address), address_key(address))


def client_address(request: HttpRequest | Request) -> str | None:
    return request.META.get("REMOTE_ADDR") or None
