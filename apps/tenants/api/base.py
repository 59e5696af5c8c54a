"""The base classes of the site API's endpoints."""

from apps.core.api.base import Endpoint
from apps.core.rate_limits import HOUR, MINUTE, Limit
from apps.tenants.access import ApplicantCaller, TokenCaller
from apps.tenants.authentication import EnrollmentAuthentication, SiteAuthentication


class SiteEndpoint(Endpoint):
    """An endpoint that is called with a site token."""

    authentication_classes = [SiteAuthentication]
    # With batches of 1,000, enough to check a day's log of a very large site in minutes.
    rate_limit = Limit("site", 600, MINUTE)
    caller: TokenCaller


class EnrollmentEndpoint(Endpoint):
    """An endpoint that is called with an authorization's enrollment secret."""

    authentication_classes = [EnrollmentAuthentication]
    # Room to poll five times a second.
    rate_limit = Limit("authorization", 300, MINUTE)
    caller: ApplicantCaller


# Enough for a large publisher to recheck every site at once.
RECHECK_RATE_LIMIT = Limit("rechecks", 1000, HOUR)
