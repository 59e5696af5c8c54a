"""The staff API for the queue and cases."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.cases import access, actions, queue
from apps.cases.actions import bulk
from apps.cases.actions.bulk import BulkStep
from apps.cases.api.serializers import staff as staff_api
from apps.cases.api.serializers.site import HistoryEntrySerializer
from apps.cases.models import Case
from apps.cases.queue import Filters
from apps.cases.states import Status
from apps.core.api.pagination import Position, page_response, page_serializer, rows_after_cursor


class CaseListEndpoint(StaffEndpoint):
    @extend_schema(
        parameters=[staff_api.QueueQuerySerializer], responses=page_serializer(staff_api.QueuedCaseSerializer)
    )
    def get(self, request: Request) -> Response:
        """List every tenant's cases, newest first, or a view of the queue, soonest due first."""
        query = self.get_validated_data(staff_api.QueueQuerySerializer)
        cases = (
            Filters.from_data(query)
            .cases(self.caller, query["view"])
            .prefetch_related("tenant", "assignee", "sites")
        )
        order = queue.get_ordering(query["view"])
        ordered = rows_after_cursor(cases, query["cursor"], uuid="uuid", **order)
        return page_response(
            request,
            list(ordered[: query["limit"] + 1]),
            query["limit"],
            lambda case: Position(getattr(case, order["time"]), case.uuid),
            lambda shown: staff_api.QueuedCaseSerializer(shown, many=True).data,
        )


class CaseDetailEndpoint(StaffEndpoint):
    @extend_schema(responses=staff_api.StaffCaseSerializer)
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """Show a case with its records, history and private notes."""
        case = access.get_case_for_staff(self.caller, report_uuid)
        return Response(staff_api.StaffCaseSerializer(case, context={"staff": self.caller}).data)


class CannedReplyListEndpoint(StaffEndpoint):
    @extend_schema(responses=page_serializer(staff_api.CannedReplySerializer))
    def get(self, request: Request) -> Response:
        """List the canned replies, all on one page."""
        replies = staff_api.CannedReplySerializer(access.list_canned_replies(self.caller), many=True)
        return Response({"results": replies.data, "next": None})


class CaseWorkEndpoint(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    def case(self, uuid: UUID) -> Case:
        return access.get_case_for_staff(self.caller, uuid)


class TakeNextCaseEndpoint(CaseWorkEndpoint):
    @extend_schema(
        request=staff_api.CaseFiltersSerializer, responses={200: staff_api.QueuedCaseSerializer, 204: None}
    )
    def post(self, request: Request) -> Response:
        """Take the unassigned case that is due first, among those that match. 204 if there is none."""
        filters = Filters.from_data(self.get_validated_data(staff_api.CaseFiltersSerializer))
        case = actions.take_next_case(self.caller, filters.cases(self.caller))
        return _shown(case) if case else Response(status=204)


class CaseStatusEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.StatusChangeSerializer, responses=staff_api.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Move a case, and mail the reporter."""
        case, change = self.case(report_uuid), self.get_validated_data(staff_api.StatusChangeSerializer)
        status = Status(change["status"])
        return _shown(
            actions.change_status(self.caller, case, status, change["message"], seen=change["revision"])
        )


class CaseRepliesEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.StaffReplySerializer, responses={201: HistoryEntrySerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Write to the reporter, and leave the status as it is."""
        case, reply = self.case(report_uuid), self.get_validated_data(staff_api.StaffReplySerializer)
        entry = actions.reply_to_case(self.caller, case, reply["message"], seen=reply["revision"])
        return Response(HistoryEntrySerializer(entry).data, 201)


class CaseNotesEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.PrivateNoteSerializer, responses={201: staff_api.PrivateNoteSerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Add a note that only staff can read."""
        case, text = self.case(report_uuid), self.get_validated_data(staff_api.PrivateNoteSerializer)["text"]
        return Response(
            staff_api.PrivateNoteSerializer(actions.add_private_note(self.caller, case, text)).data, 201
        )


class CaseAssigneeEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.HandOverSerializer, responses=staff_api.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Take a case, hand it over, or put it back."""
        case, wish = self.case(report_uuid), self.get_validated_data(staff_api.HandOverSerializer)
        return _shown(
            actions.assign_case(self.caller, case, wish["assignee"], wish["note"], seen=wish["revision"])
        )


class MarkReadEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.RevisionSerializer, responses=staff_api.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Take a case out of the `replied` view, without answering."""
        case, seen = self.case(report_uuid), self.get_validated_data(staff_api.RevisionSerializer)["revision"]
        return _shown(actions.mark_read(self.caller, case, seen=seen))


class BulkStepEndpoint(CaseWorkEndpoint):
    @extend_schema(request=staff_api.BulkStepSerializer, responses=staff_api.BulkOutcomeSerializer)
    def post(self, request: Request) -> Response:
        """Assign, reply to or close many cases. One that cannot take the step is skipped, with the reason."""
        wish = self.get_validated_data(staff_api.BulkStepSerializer)
        chosen = {each["report_uuid"]: each["revision"] for each in wish["cases"]}
        if wish["step"] == BulkStep.ASSIGN:
            done, skipped = bulk.assign_cases(self.caller, chosen, wish["assignee"], wish["note"])
        elif wish["step"] == BulkStep.REPLY:
            done, skipped = bulk.reply_to_cases(self.caller, chosen, wish["message"])
        else:
            done, skipped = bulk.close_cases(self.caller, chosen, Status(wish["status"]), wish["message"])
        reasons = [
            {"report_uuid": uuid, "code": why.code, "detail": why.detail} for uuid, why in skipped.items()
        ]
        outcome = {"done": [case.uuid for case in done], "skipped": reasons}
        return Response(staff_api.BulkOutcomeSerializer(outcome).data)


def _shown(case: Case) -> Response:
    return Response(staff_api.QueuedCaseSerializer(case).data)
