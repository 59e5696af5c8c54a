"""Bearer-token authentication for the APIs."""

from abc import ABC, abstractmethod

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apps.core.callers import Caller
from apps.core.credentials import hash_secret
from apps.core.problems import Unauthenticated


class BearerAuthentication(BaseAuthentication, ABC):
    """The base of each kind of token. `scheme_name` and `description` describe it in OpenAPI."""

    scheme_name: str
    description: str

    def authenticate(self, request: Request) -> tuple[Caller, None] | None:
        """Return the token's caller, or None without a header. A bad token raises `Unauthenticated`."""
        header = request.META.get("HTTP_AUTHORIZATION")
        if header is None:
            return None
        scheme, _, secret = header.strip().partition(" ")
        caller = (
            self.find_caller(hash_secret(secret.strip()), request) if scheme.lower() == "bearer" else None
        )
        if caller is None:
            raise Unauthenticated
        return caller, None

    @abstractmethod
    def find_caller(self, secret_hash: str, request: Request) -> Caller | None:
        """Return the caller whose valid token has this hash, or None."""
