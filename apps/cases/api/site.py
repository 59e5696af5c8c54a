from typing import Any
from uuid import UUID

import msgspec
from django.conf import settings
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.cases import access, actions
from apps.cases.limits import MAX_EVIDENCE_BYTES, MAX_EVIDENCE_ITEMS, MAX_MESSAGE_LENGTH, MAX_REQUEST_IDS
from apps.cases.models import Case, HistoryEntry, ReportType
from apps.cases.states import Status
from apps.core.api import fields
from apps.core.api.openapi import problem
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.tenants.authentication import SiteEndpoint
from apps.tenants.fields import Origin
from ucap.urls import Target


class WithEvidence(serializers.Serializer[None]):
    evidence = serializers.ListField(
        child=serializers.DictField(), max_length=MAX_EVIDENCE_ITEMS, default=list
    )

    def validate_evidence(self, evidence: list[Any]) -> list[Any]:
        if len(msgspec.json.encode(evidence)) > MAX_EVIDENCE_BYTES:
            raise serializers.ValidationError(f"Evidence is at most {MAX_EVIDENCE_BYTES} bytes of JSON.")
        return evidence


class MoreRequestsSerializer(WithEvidence):
    request_uuids = serializers.ListField(child=fields.Id(), min_length=1, max_length=MAX_REQUEST_IDS)


class NewReportSerializer(WithEvidence):
    type = fields.Choice(ReportType.choices)
    request_uuids = serializers.ListField(child=fields.Id(), max_length=MAX_REQUEST_IDS, default=list)
    report_message = serializers.CharField(max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="")
    origin = Origin(required=False)
    since = fields.Time(required=False)
    until = fields.EndTime(exclusive=False, required=False)

    def validate_origin(self, target: Target) -> str:
        return target.origin

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if not attrs["request_uuids"] and not attrs.keys() >= {"origin", "since"}:
            raise serializers.ValidationError({"request_uuids": "Give request ids, or origin and since."})
        if attrs.keys() >= {"since", "until"} and attrs["since"] > attrs["until"]:
            raise serializers.ValidationError({"until": "This is earlier than since."})
        if "since" in attrs and "until" not in attrs and attrs["since"] > timezone.now():
            raise serializers.ValidationError({"since": "Give a time in the past."})
        return attrs


class ReportQuery(PageQuery):
    status = fields.Choice(Status.choices, required=False)


class ReportSerializer(serializers.Serializer[Any]):
    """Holds only what the reporter wrote, and what staff wrote for it."""

    report_uuid = serializers.UUIDField(source="uuid")
    status = serializers.ChoiceField(Status.choices)
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    request_count = serializers.SerializerMethodField()
    message = serializers.CharField()
    type = serializers.ChoiceField(ReportType.choices)
    request_uuids = serializers.ListField(child=serializers.UUIDField())
    report_message = serializers.CharField(allow_blank=True)
    evidence = serializers.ListField(child=serializers.DictField())
    origin = fields.TextOrNull()
    since = serializers.DateTimeField(allow_null=True)
    until = serializers.DateTimeField(allow_null=True)
    under_appeal = serializers.BooleanField()

    def get_request_count(self, case: Case) -> int:
        return len(case.request_uuids)


class HistoryEntrySerializer(serializers.Serializer[Any]):
    event_uuid = serializers.UUIDField(source="uuid")
    event = serializers.ChoiceField(HistoryEntry.Kind.choices)
    status = serializers.ChoiceField(Status.choices)
    message = serializers.CharField()
    created_at = serializers.DateTimeField()


class NewMessageSerializer(serializers.Serializer[None]):
    message = serializers.CharField(max_length=MAX_MESSAGE_LENGTH)


class ReportList(SiteEndpoint):
    @extend_schema(parameters=[ReportQuery], responses=page_of(ReportSerializer))
    def get(self, request: Request) -> Response:
        """List your reports, newest first. Needs `reports:read`."""
        query = self.validated(ReportQuery)
        cases = access.visible_cases(self.caller)
        return paginate(request, cases, query, ReportSerializer)

    @extend_schema(request=NewReportSerializer, responses={201: ReportSerializer, **problem(410)})
    def post(self, request: Request) -> Response:
        """Report requests by id or, if you have no ids, by origin and time. Needs `reports:write`."""
        case = actions.open_case(self.caller, **self.validated(NewReportSerializer))
        return Response(ReportSerializer(case).data, 201, headers={"Location": _location(case)})


class ReportDetail(SiteEndpoint):
    @extend_schema(responses=ReportSerializer)
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """Show a report's status. Needs `reports:read`."""
        return Response(ReportSerializer(access.access_case(self.caller, report_uuid)).data)


class History(SiteEndpoint):
    @extend_schema(parameters=[PageQuery], responses=page_of(HistoryEntrySerializer))
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """List what has happened to a report, oldest first. Needs `reports:read`."""
        history = access.access_case(self.caller, report_uuid).history.all()
        return paginate(
            request, history, self.validated(PageQuery), HistoryEntrySerializer, oldest_first=True
        )


class Messages(SiteEndpoint):
    @extend_schema(request=NewMessageSerializer, responses={201: HistoryEntrySerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Write to the staff about a report. Needs `reports:write`."""
        case = access.access_case(self.caller, report_uuid)
        entry = actions.add_reporter_message(
            self.caller, case, self.validated(NewMessageSerializer)["message"]
        )
        return Response(
            HistoryEntrySerializer(entry).data, 201, headers={"Location": f"{_location(case)}/history"}
        )


class Requests(SiteEndpoint):
    @extend_schema(request=MoreRequestsSerializer, responses={200: ReportSerializer, **problem(410)})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Add requests, and any evidence about them, to a report. Needs `reports:write`."""
        case = access.access_case(self.caller, report_uuid)
        case = actions.add_requests(self.caller, case, **self.validated(MoreRequestsSerializer))
        return Response(ReportSerializer(case).data)


class Appeal(SiteEndpoint):
    @extend_schema(request=NewMessageSerializer, responses=ReportSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Reopen a closed report, for someone else to decide if the operator has anyone else.

        Needs `reports:write`.
        """
        case = access.access_case(self.caller, report_uuid)
        case = actions.appeal(self.caller, case, self.validated(NewMessageSerializer)["message"])
        return Response(ReportSerializer(case).data)


def _location(case: Case) -> str:
    return f"{settings.SITE_API_URL}/abuse-reports/{case.uuid}"
