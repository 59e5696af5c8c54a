"""The site API's endpoints for looking up, listing and verifying requests."""

from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import PolymorphicProxySerializer, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import bodies
from apps.core.api.openapi import problem_schema
from apps.core.api.pagination import page_response, page_serializer
from apps.core.problems import Expired, NotFound
from apps.records import access, disclosure, verification
from apps.records.api.serializers import (
    LogLinesSerializer,
    RecordQuerySerializer,
    RecordSerializer,
    VerdictsSerializer,
    WithheldRecordSerializer,
    build_entry,
    serialize_record,
    serialize_verdict,
)
from apps.records.disclosure import Access
from apps.tenants import sites
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.models import Permission
from ucap.urls import normalise_path

# Version 0.1 of the `ucap` command reports a mismatch that names no field as "verified".
_FIRST_RELEASE_USER_AGENT = "ucap"


class BaseRecordEndpoint(SiteEndpoint):
    permission = Permission.READ_REQUESTS


class RecordDetailEndpoint(BaseRecordEndpoint):
    @extend_schema(
        responses={
            200: PolymorphicProxySerializer("Lookup", [RecordSerializer, WithheldRecordSerializer], None),
            **problem_schema(410),
        }
    )
    def get(self, request: Request, request_uuid: UUID) -> HttpResponse:
        """Look up a `Crawler-Request-ID`."""
        finding = access.look_up_request(self.caller, request_uuid)[0]
        if finding.record:
            return bodies.json_response(serialize_record(finding.record))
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


class RecordListEndpoint(BaseRecordEndpoint):
    @extend_schema(parameters=[RecordQuerySerializer], responses=page_serializer(RecordSerializer))
    def get(self, request: Request) -> Response:
        """List the requests made to your sites while you owned them, newest first."""
        query = self.get_validated_data(RecordQuerySerializer)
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
            lambda records: [serialize_record(record) for record in records],
        )


class BatchVerificationEndpoint(BaseRecordEndpoint):
    # A thousand lines with URLs of 4 KiB.
    max_body_bytes = 4 * 1024 * 1024
    # A stored answer would serve records past their retention.
    reruns_on_retry = True

    @extend_schema(request=LogLinesSerializer, responses=VerdictsSerializer)
    def post(self, request: Request) -> Response:
        """Compare log lines with the operator's records. An exact target and time unlock a withheld one."""
        lines = self.get_validated_data(LogLinesSerializer)["requests"]
        entries = [build_entry(number, line) for number, line in enumerate(lines)]
        verdicts = verification.verify_lines(self.caller, entries)
        if request.headers.get("User-Agent") == _FIRST_RELEASE_USER_AGENT:
            for verdict in verdicts:
                if verdict.result is verification.Result.MISMATCH and not verdict.mismatches:
                    verdict.result = verification.Result.WITHHELD
        return Response({"results": list(map(serialize_verdict, entries, verdicts))})
