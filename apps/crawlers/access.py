from rest_framework.request import Request

from apps.core.audit import Actor
from apps.core.callers import BearerAuthentication, Caller, client_address
from apps.core.endpoint import Endpoint
from apps.core.rate_limits import MINUTE, Limit
from apps.crawlers.models import FleetToken


class FleetCaller(Caller):
    def __init__(self, token: FleetToken, address: str | None) -> None:
        super().__init__(Actor(f"fleet:{token.uuid}", address), token.uuid)
        self.token = token
        self.crawler_class = token.crawler_class


class FleetAuthentication(BearerAuthentication):
    scheme_name = "fleetToken"
    description = "From `ucap-portal crawler add NAME`."

    def find(self, secret_hash: str, request: Request) -> FleetCaller | None:
        tokens = FleetToken.objects.select_related("crawler_class")
        token = tokens.filter(secret_hash=secret_hash, revoked_at=None).first()
        return FleetCaller(token, client_address(request)) if token else None


class FleetEndpoint(Endpoint):
    authentication_classes = [FleetAuthentication]
    # A thousand instances on one token, each syncing and shipping every second.
    rate_limit = Limit("fleet", 120_000, MINUTE)
    caller: FleetCaller
