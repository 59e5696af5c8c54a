from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import bodies, fields
from apps.core.api.openapi import problem
from apps.core.api.pagination import PageQuery, page_of, page_response
from apps.core.problems import Expired, NotFound
from apps.records import access, addresses, disclosure, log_check, retention
from apps.records.disclosure import Access
from apps.records.models import Record
from apps.tenants import sites
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from apps.tenants.models import Permission
from ucap.urls import MAX_URL_LENGTH, normalise_path

MAX_BATCH_SIZE = 1000


def show_record(record: Record) -> dict[str, Any]:
    """All that a tenant ever sees of a record. A plain function, because it runs a thousand times a call."""
    return {
        "request_uuid": record.request_uuid,
        "verified": True,
        "operator": settings.UCAP_OPERATOR_URL,
        "method": record.method,
        "url": record.url,
        "source_ip": addresses.disclosed(record.source_ip),
        "timestamp": record.timestamp,
        "record_retention_until": record.timestamp + retention.period(),
        "crawler_class": record.crawler_class,
        "status": record.status,
        "redacted": record.redacted,
    }


class KnownRequestSerializer(serializers.Serializer[None]):
    request_uuid = serializers.UUIDField()
    verified = serializers.BooleanField(
        help_text="The operator sent a request with this id. Anyone can copy an id, so this is no proof "
        "that an unsigned request in your log was that one."
    )
    operator = serializers.URLField()


class WithheldRecordSerializer(KnownRequestSerializer):
    withheld = serializers.ChoiceField(["before_ownership"])


class RecordSerializer(KnownRequestSerializer):
    method = serializers.CharField()
    url = serializers.CharField(help_text="Query values are redacted.")
    source_ip = serializers.CharField(
        allow_null=True, help_text="A range, if the operator coarsens addresses."
    )
    timestamp = serializers.DateTimeField()
    record_retention_until = serializers.DateTimeField()
    crawler_class = serializers.CharField()
    status = serializers.IntegerField(allow_null=True, help_text="The status that the crawler received.")
    redacted = serializers.BooleanField(help_text="The path and address were removed on request.")


class RecordQuery(PageQuery):
    origin = OriginField(required=False)
    since = fields.Time(required=False)
    until = fields.EndTime(exclusive=True, required=False)
    source_ip = fields.Address(required=False)
    path_prefix = PathPrefixField(required=False)


class LogLineSerializer(serializers.Serializer[None]):
    request_uuid = fields.Id()
    method = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=100)
    url = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=MAX_URL_LENGTH)
    source_ip = fields.Address(required=False, allow_null=True, allow_blank=True)
    timestamp = fields.Time(required=False, allow_null=True)


class LogLinesSerializer(serializers.Serializer[None]):
    requests = serializers.ListSerializer[Any](child=LogLineSerializer(), max_length=MAX_BATCH_SIZE)


class VerdictSerializer(serializers.Serializer[None]):
    request_uuid = serializers.UUIDField()
    result = serializers.ChoiceField([result.value for result in log_check.Result])
    mismatches = serializers.ListField(child=serializers.CharField())
    record = RecordSerializer(allow_null=True)
    records_may_be_missing = serializers.BooleanField(
        help_text="With `not_found`: a crawler instance was lost around that time, perhaps with its records, "
        "or they were removed under a shorter retention."
    )


class VerdictsSerializer(serializers.Serializer[None]):
    results = VerdictSerializer(many=True)


class RecordEndpoint(SiteEndpoint):
    permission = Permission.READ_REQUESTS


class RecordDetail(RecordEndpoint):
    @extend_schema(
        responses={
            200: PolymorphicProxySerializer("Lookup", [RecordSerializer, WithheldRecordSerializer], None),
            **problem(410),
        }
    )
    def get(self, request: Request, request_uuid: UUID) -> HttpResponse:
        """Look up a `Crawler-Request-ID`."""
        finding = access.findings_for(self.caller, request_uuid)[0]
        if finding.record:
            return bodies.json_response(show_record(finding.record))
        if finding.access is not Access.WITHHELD:
            raise Expired if finding.access is Access.EXPIRED else NotFound
        operator = settings.UCAP_OPERATOR_URL
        return Response(
            {
                "request_uuid": request_uuid,
                "verified": True,
                "operator": operator,
                "withheld": "before_ownership",
            }
        )


class RecordList(RecordEndpoint):
    @extend_schema(parameters=[RecordQuery], responses=page_of(RecordSerializer))
    def get(self, request: Request) -> Response:
        """List the requests made to your sites while you owned them, newest first."""
        query = self.validated(RecordQuery)
        cursor, limit = query.pop("cursor"), query.pop("limit")
        if "origin" in query:
            query["site"] = sites.origin_key(query.pop("origin").origin)
        if "path_prefix" in query:
            query["path_prefix"] = normalise_path(query["path_prefix"])
        return page_response(
            request,
            disclosure.search(self.caller, cursor, limit + 1, **query),
            limit,
            lambda record: record.position,
            lambda records: [show_record(record) for record in records],
        )


class BatchVerification(RecordEndpoint):
    # A thousand lines with URLs of 4 KiB.
    max_body_bytes = 4 * 1024 * 1024
    # A stored answer would serve records past their retention.
    answers_afresh = True

    @extend_schema(request=LogLinesSerializer, responses=VerdictsSerializer)
    def post(self, request: Request) -> Response:
        """Compare log lines with the operator's records. An exact target and time unlock a withheld one."""
        lines = [log_check.LogLine(**line) for line in self.validated(LogLinesSerializer)["requests"]]
        key = self.idempotency_key
        verdicts = log_check.check_lines(self.caller, lines, key.hash if key else None)
        results = [
            {**vars(verdict), "record": verdict.record and show_record(verdict.record)}
            for verdict in verdicts
        ]
        return Response({"results": results})
