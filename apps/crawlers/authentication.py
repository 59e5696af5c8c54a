"""Authentication of crawler instances by fleet token."""

from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.authentication import BearerAuthentication
from apps.core.callers import Caller, client_address
from apps.core.database.prepared import RowsBy, RowWithRelated
from apps.core.problems import Unauthenticated
from apps.crawlers.models import FleetToken

_tokens_by_hash = RowsBy(FleetToken, "secret_hash")
_find_token_with_class = RowWithRelated(FleetToken, "secret_hash", "crawler_class")


class FleetCaller(Caller):
    """A crawler instance, which acts for its token's class."""

    def __init__(self, token: FleetToken, address: str | None) -> None:
        super().__init__(Actor(f"fleet:{token.uuid}", address), token.uuid)
        self.token = token
        self.crawler_class = token.crawler_class
        # An endpoint that checks the token again itself turns this off, to save a query.
        self.rechecks_token = True

    def require_valid_credential(self) -> None:
        if self.rechecks_token and any(
            token.revoked_at for token in _tokens_by_hash([self.token.secret_hash])
        ):
            raise Unauthenticated


class FleetAuthentication(BearerAuthentication):
    scheme_name = "fleetToken"
    description = "From `ucap-portal crawler add NAME`."

    def find_caller(self, secret_hash: str, request: Request) -> FleetCaller | None:
        token = _find_token_with_class(secret_hash)
        return FleetCaller(token, client_address(request)) if token and token.revoked_at is None else None
