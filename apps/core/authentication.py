from abc import ABC, abstractmethod

from rest_framework.authentication import BaseAuthentication
from rest_framework.request import Request

from apps.core.callers import Caller
from apps.core.credentials import hash_secret
from apps.core.problems import Unauthenticated


class BearerAuthentication(BaseAuthentication, ABC):
    scheme_name: str
    description: str

    def authenticate(self, request: Request) -> tuple[Caller, None] | None:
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
    def find_caller(self, secret_hash: str, request: Request) -> Caller | None: ...
