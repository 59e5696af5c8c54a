from apps.core.api.base import Endpoint
from apps.core.rate_limits import MINUTE, Limit
from apps.crawlers.authentication import FleetAuthentication, FleetCaller


class FleetEndpoint(Endpoint):
    authentication_classes = [FleetAuthentication]
    # A thousand instances on one token, each syncing and shipping every second.
    rate_limit = Limit("fleet", 120_000, MINUTE)
    # A crawler may be newer than its portal.
    ignores_unknown_members = True
    caller: FleetCaller
