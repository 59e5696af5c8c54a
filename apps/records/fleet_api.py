from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.openapi import struct_schema
from apps.crawlers.access import FleetEndpoint
from apps.records.ingest import ingest
from ucap.wire import MAX_BATCH_BYTES, IngestReply, RecordLine

NDJSON = "application/x-ndjson"


class Ingest(FleetEndpoint):
    media_type = NDJSON
    max_body_bytes = MAX_BATCH_BYTES

    @extend_schema(request={NDJSON: struct_schema(RecordLine)}, responses={200: struct_schema(IngestReply)})
    def post(self, request: Request) -> Response:
        """Store a batch of records, one on each line. A line that was sent before is stored once."""
        return Response(ingest(self.caller.crawler_class, self.body))
