"""The fleet API's endpoints for syncing with the feed and releasing a lease."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import bodies, fields
from apps.core.api.openapi import struct_schema
from apps.core.problems import Invalid
from apps.crawlers.api.base import FleetEndpoint
from apps.exclusions import leases
from apps.exclusions.api.serializers import ReleaseQuerySerializer
from ucap.wire import SyncReply, SyncRequest


class SyncEndpoint(FleetEndpoint):
    max_body_bytes = 4096
    # A replayed reply would promise a lease that the portal had not recorded.
    reruns_on_retry = True

    def _check_access(self, request: Request) -> None:
        super()._check_access(request)
        # A sync checks its token again in the query that reads the signing key.
        self.caller.rechecks_token = False

    @extend_schema(
        request={bodies.JSON: struct_schema(SyncRequest)}, responses={200: struct_schema(SyncReply)}
    )
    def post(self, request: Request) -> Response:
        """Acknowledge a cursor, fetch the changes after it, and renew the lease."""
        message = self.parse_message(SyncRequest)
        if message.unshipped_since and not fields.is_plausible(message.unshipped_since):
            raise Invalid({"/unshipped_since": "The year is out of range."})
        reply = leases.sync(self.caller, message, request.META.get("HTTP_USER_AGENT", ""))
        self.audited = bool(reply.changes or reply.reset)
        return Response(reply)


class ReleaseEndpoint(FleetEndpoint):
    @extend_schema(parameters=[ReleaseQuerySerializer], responses={204: None})
    def delete(self, request: Request, instance_uuid: UUID) -> Response:
        """Give the lease back, once the instance has stopped sending."""
        leases.release_lease(
            self.caller, instance_uuid, self.get_validated_data(ReleaseQuerySerializer).get("unshipped_since")
        )
        return Response(status=204)
