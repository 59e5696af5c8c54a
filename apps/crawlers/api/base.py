"""The base class of the fleet API's endpoints."""

from apps.core.api.base import Endpoint
from apps.core.rate_limits import MINUTE, Limit
from apps.crawlers.authentication import FleetAuthentication, FleetCaller


class FleetEndpoint(Endpoint):
    """An endpoint that crawler instances call with a fleet token."""

    authentication_classes = [FleetAuthentication]
    # Enough for a thousand instances on one token that each sync and ship records every second.
    rate_limit = Limit("fleet", 120_000, MINUTE)
    # A crawler may be newer than its portal.
    ignores_unknown_members = True
    caller: FleetCaller
