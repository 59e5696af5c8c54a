"""The staff API for cases."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.access import StaffEndpoint, StaffPermission
from apps.cases import access, actions
from apps.cases.api import HistoryEntrySerializer, ReportQuery, ReportSerializer
from apps.cases.limits import MAX_MESSAGE_LENGTH
from apps.cases.models import Case, CitedRecord
from apps.cases.states import Status
from apps.core import fields
from apps.core.pagination import page_of, paginate
from apps.tenants import sites


class CitedRecordSerializer(serializers.ModelSerializer[CitedRecord]):
    class Meta:
        model = CitedRecord
        exclude = ["id", "case", "target_hash"]


class PrivateNoteSerializer(serializers.Serializer[Any]):
    note_uuid = serializers.UUIDField(source="uuid", read_only=True)
    author = serializers.EmailField(source="author.email", read_only=True)
    text = serializers.CharField(max_length=MAX_MESSAGE_LENGTH)
    created_at = serializers.DateTimeField(read_only=True)


class QueuedCaseSerializer(ReportSerializer):
    reporter = serializers.EmailField(source="tenant.contact_email")
    origins = serializers.SerializerMethodField()

    def get_origins(self, case: Case) -> list[str]:
        return sorted(sites.origin_of(row.site) for row in case.sites.all())


class StaffCaseSerializer(QueuedCaseSerializer):
    records = CitedRecordSerializer(many=True)
    history = serializers.SerializerMethodField()
    notes = serializers.SerializerMethodField()

    @extend_schema_field(HistoryEntrySerializer(many=True))
    def get_history(self, case: Case) -> object:
        return HistoryEntrySerializer(case.history.order_by("created_at"), many=True).data

    @extend_schema_field(PrivateNoteSerializer(many=True))
    def get_notes(self, case: Case) -> object:
        return PrivateNoteSerializer(
            case.notes.select_related("author").order_by("created_at"), many=True
        ).data


class StatusChangeSerializer(serializers.Serializer[None]):
    status = fields.Choice(Status.values)
    message = serializers.CharField(
        max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="", help_text="The reporter reads this."
    )


class CaseList(StaffEndpoint):
    @extend_schema(parameters=[ReportQuery], responses=page_of(QueuedCaseSerializer))
    def get(self, request: Request) -> Response:
        """List every tenant's cases, newest first."""
        query = self.validated(ReportQuery)
        cases = access.cases_for_staff(self.caller).select_related("tenant").prefetch_related("sites")
        return paginate(request, cases, query, QueuedCaseSerializer)


class CaseDetail(StaffEndpoint):
    @extend_schema(responses=StaffCaseSerializer)
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """Show a case with its records, history and private notes."""
        return Response(StaffCaseSerializer(access.access_case_as_staff(self.caller, report_uuid)).data)


class StatusChange(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    @extend_schema(request=StatusChangeSerializer, responses=ReportSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Move a case, and mail the reporter."""
        case = access.access_case_as_staff(self.caller, report_uuid)
        change = self.validated(StatusChangeSerializer)
        case = actions.change_status(self.caller, case, Status(change["status"]), change["message"])
        return Response(ReportSerializer(case).data)


class Notes(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    @extend_schema(request=PrivateNoteSerializer, responses={201: PrivateNoteSerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Add a note that only staff can read."""
        case = access.access_case_as_staff(self.caller, report_uuid)
        note = actions.add_private_note(self.caller, case, self.validated(PrivateNoteSerializer)["text"])
        return Response(PrivateNoteSerializer(note).data, 201)
