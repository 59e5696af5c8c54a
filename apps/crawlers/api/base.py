"""The base class of the fleet API's endpoints."""

import re
from typing import TypeVar

import msgspec

from apps.core.api import bodies
from apps.core.api.base import Endpoint
from apps.core.problems import Invalid
from apps.core.rate_limits import MINUTE, Limit
from apps.crawlers.authentication import FleetAuthentication, FleetCaller

Message = TypeVar("Message")


class FleetEndpoint(Endpoint):
    """An endpoint that crawler instances call with a fleet token."""

    authentication_classes = [FleetAuthentication]
    # Enough for a thousand instances on one token that each sync and ship records every second.
    rate_limit = Limit("fleet", 120_000, MINUTE)
    # A crawler may be newer than its portal.
    ignores_unknown_members = True
    caller: FleetCaller

    def parse_message(self, message_type: type[Message]) -> Message:
        """Return the JSON body as one of the SDK's messages, or raise `Invalid`."""
        try:
            return msgspec.convert(bodies.parse_json(self.body), message_type)
        except msgspec.ValidationError as error:
            detail, _, path = str(error).partition(" - at `$")
            raise Invalid({"".join(f"/{part}" for part in re.findall(r"\w+", path)): detail}) from None
