"""The fleet API's endpoint for turns."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import bodies
from apps.core.api.openapi import struct_schema
from apps.crawlers.api.base import FleetEndpoint
from apps.crawlers.turns import sharing
from ucap.turn_messages import TurnsReply, TurnsRequest


class TurnsEndpoint(FleetEndpoint):
    max_body_bytes = 1024 * 1024
    # A replayed reply would hand out the same turns twice.
    reruns_on_retry = True

    @extend_schema(
        request={bodies.JSON: struct_schema(TurnsRequest)}, responses={200: struct_schema(TurnsReply)}
    )
    def post(self, request: Request) -> Response:
        """Reserve turns for hosts, platforms and limits, and report hosts that must be left alone."""
        reply = sharing.reserve_turns(self.caller.crawler_class, self.parse_message(TurnsRequest))
        self.audited = False
        return Response(reply)
