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
from apps.cases.api.files import TakesFilesEndpoint
from apps.cases.api.serializers import staff as serializers
from apps.cases.api.serializers.files import AttachmentContentSerializer
from apps.cases.api.serializers.site import HistoryEntrySerializer
from apps.cases.attachments import DOWNLOADS
from apps.cases.models import Case
from apps.cases.queue import Filters
from apps.cases.states import Status
from apps.core.api.pagination import Position, page_response, page_serializer, rows_after_cursor


class CaseListEndpoint(StaffEndpoint):
    @extend_schema(
        parameters=[serializers.QueueQuerySerializer],
        responses=page_serializer(serializers.QueuedCaseSerializer),
    )
    def get(self, request: Request) -> Response:
        """List every tenant's cases, newest first, or a view of the queue, soonest due first."""
        query = self.get_validated_data(serializers.QueueQuerySerializer)
        cases = (
            Filters.from_data(query)
            .cases(self.caller, query["view"])
            .prefetch_related("tenant", "assignee", "sites")
        )
        order = queue.ORDERINGS[queue.choose_sort(query["view"], query.get("sort"))]
        ordered = rows_after_cursor(cases, query["cursor"], uuid="uuid", **order)
        return page_response(
            request,
            list(ordered[: query["limit"] + 1]),
            query["limit"],
            lambda case: Position(getattr(case, order["time"]), case.uuid),
            lambda shown: serializers.QueuedCaseSerializer(shown, many=True).data,
        )


class CaseDetailEndpoint(StaffEndpoint):
    @extend_schema(responses=serializers.StaffCaseSerializer)
    def get(self, request: Request, report_uuid: UUID) -> Response:
        """Show a case with its records, history and private notes."""
        case = access.get_case_for_staff(self.caller, report_uuid)
        return Response(serializers.StaffCaseSerializer(case, context={"staff": self.caller}).data)


class CaseAttachmentEndpoint(StaffEndpoint):
    rate_limit = DOWNLOADS

    @extend_schema(responses=AttachmentContentSerializer)
    def get(self, request: Request, attachment_uuid: UUID) -> Response:
        """Download a file that a case's history or notes list."""
        attachment = access.get_attachment_for_staff(self.caller, attachment_uuid)
        return Response(AttachmentContentSerializer(attachment).data)


class CannedReplyListEndpoint(StaffEndpoint):
    @extend_schema(responses=page_serializer(serializers.CannedReplySerializer))
    def get(self, request: Request) -> Response:
        """List the canned replies, all on one page."""
        replies = serializers.CannedReplySerializer(access.list_canned_replies(self.caller), many=True)
        return Response({"results": replies.data, "next": None})


class CaseWorkEndpoint(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    def get_case(self, uuid: UUID) -> Case:
        return access.get_case_for_staff(self.caller, uuid)


class TakeNextCaseEndpoint(CaseWorkEndpoint):
    @extend_schema(
        request=serializers.CaseFiltersSerializer,
        responses={200: serializers.QueuedCaseSerializer, 204: None},
    )
    def post(self, request: Request) -> Response:
        """Take the unassigned case that is due first, among those that match. 204 if there is none."""
        query = self.get_validated_data(serializers.CaseFiltersSerializer)
        case = actions.take_next_case(self.caller, Filters.from_data(query).cases(self.caller, query["view"]))
        return _case_response(case) if case else Response(status=204)


class CaseStatusEndpoint(TakesFilesEndpoint, CaseWorkEndpoint):
    @extend_schema(request=serializers.StatusChangeSerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Move a case, and mail the reporter."""
        case, change = self.get_case(report_uuid), self.get_validated_data(serializers.StatusChangeSerializer)
        status = Status(change["status"])
        return _case_response(
            actions.change_status(
                self.caller,
                case,
                status,
                change["message"],
                seen=change["revision"],
                to_merged=change["to_merged"],
                files=change["attachments"],
            )
        )


class CaseRepliesEndpoint(TakesFilesEndpoint, CaseWorkEndpoint):
    @extend_schema(request=serializers.StaffReplySerializer, responses={201: HistoryEntrySerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Write to the reporter. A `received` case moves to `triaging`, and you get an unassigned one."""
        case, reply = self.get_case(report_uuid), self.get_validated_data(serializers.StaffReplySerializer)
        entry = actions.reply_to_case(
            self.caller,
            case,
            reply["message"],
            seen=reply["revision"],
            to_merged=reply["to_merged"],
            files=reply["attachments"],
        )
        return Response(HistoryEntrySerializer(entry).data, 201)


class CaseNotesEndpoint(TakesFilesEndpoint, CaseWorkEndpoint):
    @extend_schema(request=serializers.NewNoteSerializer, responses={201: serializers.PrivateNoteSerializer})
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Add a note that only staff can read."""
        case, data = self.get_case(report_uuid), self.get_validated_data(serializers.NewNoteSerializer)
        note = actions.add_private_note(self.caller, case, data["text"], data["attachments"])
        return Response(serializers.PrivateNoteSerializer(note).data, 201)


class CaseAssigneeEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.HandOverSerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Take a case, hand it over, or put it back."""
        case, data = self.get_case(report_uuid), self.get_validated_data(serializers.HandOverSerializer)
        return _case_response(
            actions.assign_case(self.caller, case, data["assignee"], data["note"], seen=data["revision"])
        )


class MarkReadEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.RevisionSerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Take a case out of the `replied` view, without answering."""
        case, seen = (
            self.get_case(report_uuid),
            self.get_validated_data(serializers.RevisionSerializer)["revision"],
        )
        return _case_response(actions.mark_read(self.caller, case, seen=seen))


class CaseSubjectEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.CaseSubjectSerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Change the subject, which only staff see."""
        case, data = self.get_case(report_uuid), self.get_validated_data(serializers.CaseSubjectSerializer)
        return _case_response(actions.rename_case(self.caller, case, data["subject"], seen=data["revision"]))


class CaseCategoryEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.CaseCategorySerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Change an unverified case's category. An organisation's report gives 409."""
        case, data = self.get_case(report_uuid), self.get_validated_data(serializers.CaseCategorySerializer)
        return _case_response(actions.change_category(self.caller, case, data["type"], seen=data["revision"]))


class CaseMergeEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.MergeSerializer, responses=serializers.QueuedCaseSerializer)
    def post(self, request: Request, report_uuid: UUID) -> Response:
        """Merge a case into another, or make it stand alone again. Neither reporter is told."""
        case, data = self.get_case(report_uuid), self.get_validated_data(serializers.MergeSerializer)
        if data["into"]:
            actions.merge_case(self.caller, case, self.get_case(data["into"]), seen=data["revision"])
        else:
            actions.unmerge_case(self.caller, case, seen=data["revision"])
        return _case_response(self.get_case(report_uuid))


class BulkStepEndpoint(CaseWorkEndpoint):
    @extend_schema(request=serializers.BulkStepSerializer, responses=serializers.BulkOutcomeSerializer)
    def post(self, request: Request) -> Response:
        """Assign, reply to or close many cases. One that cannot take the step is skipped, with the reason."""
        data = self.get_validated_data(serializers.BulkStepSerializer)
        revisions = {each["report_uuid"]: each["revision"] for each in data["cases"]}
        if data["step"] == BulkStep.ASSIGN:
            done, skipped = bulk.assign_cases(self.caller, revisions, data["assignee"], data["note"])
        elif data["step"] == BulkStep.REPLY:
            done, skipped = bulk.reply_to_cases(self.caller, revisions, data["message"])
        else:
            done, skipped = bulk.close_cases(self.caller, revisions, Status(data["status"]), data["message"])
        reasons = [
            {"report_uuid": uuid, "code": problem.code, "detail": problem.detail}
            for uuid, problem in skipped.items()
        ]
        outcome = {"done": [case.uuid for case in done], "skipped": reasons}
        return Response(serializers.BulkOutcomeSerializer(outcome).data)


def _case_response(case: Case) -> Response:
    return Response(serializers.QueuedCaseSerializer(case).data)
