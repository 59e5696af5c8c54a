"""Who is calling, as every endpoint needs to know it."""

from abc import ABC, abstractmethod

from django.http import HttpRequest
from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.credentials import hash_secret
from apps.core.problems import Unauthenticated
from apps.core.rate_limits import subscriber


class Caller:
    """Lives for one call. This base class is the anonymous caller."""

    def __init__(self, actor: Actor, counted_as: object) -> None:
        self.actor = actor
        self.counted_as = counted_as
        # The origins that this call's answer depends on owning.
        self.relied_on: set[str] = set()

    def require_permission(self, permission: str) -> None:
        raise Unauthenticated

    def require_second_factor(self) -> None:
        """Before a high-impact action. A token passes: it was issued behind one, or by a proof."""

    def reconfirm(self) -> None:
        """Refuse the call if its credential has ended since it was authenticated."""

    def recheck(self, origins: list[str]) -> None:
        """Refuse to replay an answer unless what it relied on still holds."""


ANONYMOUS = "anonymous"


def anonymous(request: HttpRequest | Request) -> Caller:
    address = client_address(request)
    return Caller(Actor(ANONYMOUS, address), subscriber(address))


def client_address(request: HttpRequest | Request) -> str | None:
    return request.META.get("REMOTE_ADDR") or None


class BearerAuthentication(BaseAuthentication, ABC):
    scheme_name: str
    description: str

    def authenticate(self, request: Request) -> tuple[Caller, None] | None:
        header = request.META.get("HTTP_AUTHORIZATION")
        if header is None:
            return None
        scheme, _, secret = header.strip().partition(" ")
        caller = self.find(hash_secret(secret.strip()), request) if scheme.lower() == "bearer" else None
        if caller is None:
            raise Unauthenticated
        return caller, None

    @abstractmethod
    def find(self, secret_hash: str, request: Request) -> Caller | None: ...
