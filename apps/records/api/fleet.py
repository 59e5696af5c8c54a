"""The fleet API's endpoint for shipping records."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.openapi import struct_schema
from apps.core.database.bulk_writes import bulk_write
from apps.crawlers.api.base import FleetEndpoint
from apps.records.ingest import parse_batch, store_batch
from apps.records.shipments import create_shipment
from ucap.wire import MAX_BATCH_BYTES, IngestReply, RecordLine

NDJSON = "application/x-ndjson"


class IngestEndpoint(FleetEndpoint):
    media_type = NDJSON
    max_body_bytes = MAX_BATCH_BYTES

    @contextmanager
    def write_transaction(self) -> Iterator[None]:
        with bulk_write():
            # Parse before the transaction begins, since on SQLite it holds the only write lock.
            self._batch = parse_batch(self.body)
            with super().write_transaction():
                yield

    @extend_schema(request={NDJSON: struct_schema(RecordLine)}, responses={200: struct_schema(IngestReply)})
    def post(self, request: Request) -> Response:
        """Store a batch of records, one on each line. A line that was sent before is stored once."""
        self._reply = store_batch(self.caller.crawler_class, self._batch)
        return Response(self._reply)

    def audit_success(self, response: HttpResponse) -> None:
        create_shipment(self.caller.actor, self._reply)
