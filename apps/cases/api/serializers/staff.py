"""Serializers of the staff API for cases."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.accounts.models import User
from apps.cases import access, assignees, queue, viewers
from apps.cases.actions.bulk import BulkStep
from apps.cases.api.serializers.files import AttachmentSerializer, WithFilesSerializer
from apps.cases.api.serializers.site import HistoryEntrySerializer, ReportSerializer
from apps.cases.limits import MAX_BULK_CASES, MAX_MESSAGE_LENGTH
from apps.cases.models import Case, CitedRecord, ReportType, Turn
from apps.cases.models.cases import MAX_SUBJECT_LENGTH
from apps.cases.states import CLOSED, Status
from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.tenants.api.serializers.fields import SitePatternField


class AssigneeField(fields.EmailField):
    """Takes the email address of someone who works on cases, and gives the user."""

    def run_validation(self, data: Any = serializers.empty) -> Any:
        email = super().run_validation(data)
        user: User | None = assignees.list_case_workers().filter(email=email).first() if email else None
        if email and not user:
            raise serializers.ValidationError("Give the address of someone who works on cases, or null.")
        return user


class CaseFiltersSerializer(serializers.Serializer[None]):
    q = serializers.CharField(
        max_length=queue.MAX_SEARCH_LENGTH, required=False, help_text="Any id, host or words."
    )
    status = fields.ChoiceField(Status.choices, required=False)
    type = fields.ChoiceField(ReportType.choices, required=False)
    crawler_class = serializers.CharField(max_length=100, required=False)
    origin = SitePatternField(required=False, help_text="An origin, or *.example.org.")
    age = fields.ChoiceField(queue.Age.values, required=False)
    assignee = serializers.CharField(max_length=254, required=False, help_text="An address, or `nobody`.")
    incident = fields.UUIDField(required=False)
    turn = fields.ChoiceField(Turn.values, required=False)
    view = fields.ChoiceField(queue.QueueTab.values, default=queue.QueueTab.ALL.value)


class QueueQuerySerializer(CaseFiltersSerializer, PageQuerySerializer):
    sort = fields.ChoiceField(
        queue.Sort.values,
        required=False,
        help_text="The default is `due`. The view `all` uses `newest` in its place.",
    )


class CitedRecordSerializer(serializers.ModelSerializer[CitedRecord]):
    class Meta:
        model = CitedRecord
        exclude = ["id", "case", "target_hash"]


class PrivateNoteSerializer(serializers.Serializer[Any]):
    note_uuid = serializers.UUIDField(source="uuid", read_only=True)
    author = serializers.EmailField(source="author.email", read_only=True)
    text = serializers.CharField(max_length=MAX_MESSAGE_LENGTH)
    attachments = AttachmentSerializer(many=True)
    created_at = serializers.DateTimeField(read_only=True)


class NewNoteSerializer(WithFilesSerializer):
    text = serializers.CharField(max_length=MAX_MESSAGE_LENGTH)


class StaffHistoryEntrySerializer(HistoryEntrySerializer):
    author = serializers.SerializerMethodField(help_text="Null for the reporter, and for the portal itself.")
    by_mail = serializers.BooleanField()

    def get_author(self, entry: Any) -> str | None:
        author: str | None = self.context["authors"].get(entry.pk)
        return author


class QueuedCaseSerializer(ReportSerializer):
    reporter = serializers.SerializerMethodField()
    unverified = serializers.BooleanField(help_text="Its reporter proved nothing, not even the address.")
    origins = serializers.SerializerMethodField()
    subject = serializers.CharField(allow_blank=True)
    revision = serializers.IntegerField()
    last_activity_at = serializers.DateTimeField()
    turn = serializers.ChoiceField(Turn.values, help_text="Who should write next.")
    merged_into = serializers.UUIDField(source="merged_into_id", allow_null=True)
    assignee = serializers.EmailField(source="assignee.email", allow_null=True)
    reporter_replied = serializers.BooleanField()
    respond_by = serializers.DateTimeField(allow_null=True, help_text="Null once someone has responded.")
    resolve_by = serializers.DateTimeField()
    closed_at = serializers.DateTimeField(allow_null=True)

    def get_reporter(self, case: Case) -> str:
        return case.tenant.contact_email if case.tenant else case.complainant

    def get_origins(self, case: Case) -> list[str]:
        return sorted(row.origin for row in case.sites.all())


class StaffCaseSerializer(QueuedCaseSerializer):
    records = serializers.SerializerMethodField()
    history = serializers.SerializerMethodField()
    notes = serializers.SerializerMethodField()
    duplicates = serializers.SerializerMethodField(help_text="The cases that are merged into this one.")
    viewers = serializers.SerializerMethodField(help_text="The colleagues who have its page open.")

    def get_duplicates(self, case: Case) -> list[str]:
        return [str(each.uuid) for each in access.list_duplicates(self.context["staff"], case)]

    def get_viewers(self, case: Case) -> list[str]:
        return [each.user.email for each in viewers.list_other_viewers(self.context["staff"], case)]

    @extend_schema_field(CitedRecordSerializer(many=True))
    def get_records(self, case: Case) -> object:
        return CitedRecordSerializer(access.list_cited_records(self.context["staff"], case), many=True).data

    @extend_schema_field(StaffHistoryEntrySerializer(many=True))
    def get_history(self, case: Case) -> object:
        context = {"authors": dict(case.activity.values_list("entry", "staff__email"))}
        return StaffHistoryEntrySerializer(
            case.history.order_by("created_at").prefetch_related("attachments"), many=True, context=context
        ).data

    @extend_schema_field(PrivateNoteSerializer(many=True))
    def get_notes(self, case: Case) -> object:
        return PrivateNoteSerializer(
            case.notes.select_related("author").prefetch_related("attachments").order_by("created_at"),
            many=True,
        ).data


class RevisionSerializer(serializers.Serializer[None]):
    revision = serializers.IntegerField(
        default=None,
        allow_null=True,
        help_text="The revision that you read. If the case has moved on, 409 `stale`.",
    )


class CaseSubjectSerializer(RevisionSerializer):
    subject = serializers.CharField(max_length=MAX_SUBJECT_LENGTH)


class CaseCategorySerializer(RevisionSerializer):
    type = fields.ChoiceField(ReportType.choices)


class MergeSerializer(RevisionSerializer):
    into = fields.UUIDField(allow_null=True, help_text="The main case. Null undoes a merge.")


class AnswerSerializer(RevisionSerializer, WithFilesSerializer):
    to_merged = serializers.BooleanField(
        default=True, help_text="Whether cases merged into this one get it too."
    )


class StatusChangeSerializer(AnswerSerializer):
    status = fields.ChoiceField(Status.choices)
    message = serializers.CharField(
        max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="", help_text="The reporter reads this."
    )


class StaffReplySerializer(AnswerSerializer):
    message = serializers.CharField(max_length=MAX_MESSAGE_LENGTH, help_text="The reporter reads this.")


class HandOverSerializer(RevisionSerializer):
    assignee = AssigneeField(allow_null=True, help_text="Null puts the case back in the queue.")
    note = serializers.CharField(
        max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="", help_text="Private."
    )


class ChosenCaseSerializer(RevisionSerializer):
    report_uuid = fields.UUIDField()


class BulkStepSerializer(serializers.Serializer[None]):
    step = fields.ChoiceField(BulkStep.values)
    cases = serializers.ListField(child=ChosenCaseSerializer(), min_length=1, max_length=MAX_BULK_CASES)
    assignee = AssigneeField(allow_null=True, required=False, help_text="To assign.")
    note = serializers.CharField(
        max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="", help_text="To assign. Private."
    )
    status = fields.ChoiceField(Status.choices, required=False, help_text="To close: an outcome.")
    message = serializers.CharField(
        max_length=MAX_MESSAGE_LENGTH,
        allow_blank=True,
        default="",
        help_text="To reply or close. Reporters read this.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        needs: dict[str, tuple[str, object, str]] = {
            BulkStep.ASSIGN: ("assignee", "assignee" in attrs, "Give an address, or null."),
            BulkStep.REPLY: ("message", attrs["message"], "Give the reply."),
            BulkStep.CLOSE: ("status", attrs.get("status") in CLOSED, f"Use one of: {', '.join(CLOSED)}."),
        }
        name, given, advice = needs[attrs["step"]]
        if not given:
            raise serializers.ValidationError({name: advice})
        used = {name, "note" if attrs["step"] == BulkStep.ASSIGN else "message"}
        unused = [
            other
            for other in ("assignee", "note", "status", "message")
            if attrs.get(other) and other not in used
        ]
        if unused:
            raise serializers.ValidationError(
                dict.fromkeys(unused, f"The {attrs['step']} step does not take this.")
            )
        return attrs


class SkippedCaseSerializer(serializers.Serializer[Any]):
    report_uuid = serializers.UUIDField()
    code = serializers.CharField()
    detail = serializers.CharField()


class BulkOutcomeSerializer(serializers.Serializer[Any]):
    done = serializers.ListField(child=serializers.UUIDField())
    skipped = SkippedCaseSerializer(many=True)


class CannedReplySerializer(serializers.Serializer[Any]):
    canned_reply_uuid = serializers.UUIDField(source="uuid")
    title = serializers.CharField()
    text = serializers.CharField(help_text="Send it as a `message`: its placeholders are filled in then.")
    status = fields.TextOrNullField(help_text="The status that goes with it.")
