"""The site API for abuse reports."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.cases import access, actions
from apps.cases.api.files import TakesFilesEndpoint
from apps.cases.api.serializers.files import AttachmentContentSerializer
from apps.cases.api.serializers.site import (
    HistoryEntrySerializer,
    MessageWithFilesSerializer,
    MoreRequestsSerializer,
    NewMessageSerializer,
    NewReportSerializer,
    ReportQuerySerializer,
    ReportSerializer,
)
from apps.cases.attachments import DOWNLOADS
from apps.cases.models import Case
from apps.core.api.openapi import problem_schema
from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.core.http.urls import absolute_url
from apps.tenants.api.base import SiteEndpoint


class ReportListEndpoint(SiteEndpoint):
    @extend_schema(parameters=[ReportQuerySerializer], responses=page_serializer(ReportSerializer))
    def get(self, request: Request) -> Response:
        """List your reports, newest first. Needs `reports:read`."""
        query = self.get_validated_data(ReportQuerySerializer)
        cases = access.visible_cases(self.caller)
        return paginate(request, cases, query, ReportSerializer)

    @extend_schema(request=NewReportSerializer, responses={201: ReportSerializer, **problem_schema(410)})
    def post(self, request: Request) -> Response:
        """Report requests by id or, if you have no ids, by origin and time. Needs `reports:write`."""
        case = actions.open_case(self.caller, **self.get_validated_data(NewReportSerializer))
        return Response(ReportSerializer(case).data, 201, headers={"Location": _report_url(case)})


class ReportDetailEndpoint(SiteEndpoint):
    @extend_schema(responses=ReportSerializer)
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """Show a report's status. Needs `reports:read`."""
        return Response(ReportSerializer(access.get_case(self.caller, report_uuid)).data)


class ReportHistoryEndpoint(SiteEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(HistoryEntrySerializer))
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """List what has happened to a report, oldest first. Needs `reports:read`."""
        history = access.get_case(self.caller, report_uuid).history.prefetch_related("attachments")
        return paginate(
            request,
            history,
            self.get_validated_data(PageQuerySerializer),
            HistoryEntrySerializer,
            oldest_first=True,
        )


class ReportAttachmentEndpoint(SiteEndpoint):
    rate_limit = DOWNLOADS

    @extend_schema(responses=AttachmentContentSerializer)
    def get(self, request: Request, report_uuid: UUID, attachment_uuid: UUID) -> Response:
        """Download a file that the report's history lists. Needs `reports:read`."""
        attachment = access.get_attachment(self.caller, report_uuid, attachment_uuid)
        return Response(AttachmentContentSerializer(attachment).data)


class ReportMessagesEndpoint(TakesFilesEndpoint, SiteEndpoint):
    @extend_schema(request=MessageWithFilesSerializer, responses={201: HistoryEntrySerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Write to the staff about a report, with any files. Needs `reports:write`."""
        case = access.get_case(self.caller, report_uuid)
        data = self.get_validated_data(MessageWithFilesSerializer)
        entry = actions.add_reporter_message(self.caller, case, data["message"], data["attachments"])
        return Response(
            HistoryEntrySerializer(entry).data,
            201,
            headers={"Location": absolute_url("site_api:abuse_report_history", case.uuid)},
        )


class ReportRequestsEndpoint(SiteEndpoint):
    @extend_schema(request=MoreRequestsSerializer, responses={200: ReportSerializer, **problem_schema(410)})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Add requests, and any evidence about them, to a report. Needs `reports:write`."""
        case = access.get_case(self.caller, report_uuid)
        case = actions.add_requests(self.caller, case, **self.get_validated_data(MoreRequestsSerializer))
        return Response(ReportSerializer(case).data)


class ReportAppealEndpoint(SiteEndpoint):
    @extend_schema(request=NewMessageSerializer, responses=ReportSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Reopen a closed report, for someone else to decide if the operator has anyone else.

        Needs `reports:write`.
        """
        case = access.get_case(self.caller, report_uuid)
        case = actions.appeal_case(
            self.caller, case, self.get_validated_data(NewMessageSerializer)["message"]
        )
        return Response(ReportSerializer(case).data)


def _report_url(case: Case) -> str:
    return absolute_url("site_api:abuse_report", case.uuid)
