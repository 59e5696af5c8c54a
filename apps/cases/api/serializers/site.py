"""Serializers of the site API for abuse reports."""

from typing import Any

import msgspec
from rest_framework import serializers

from apps.cases.api.serializers.files import AttachmentSerializer, WithFilesSerializer
from apps.cases.limits import MAX_EVIDENCE_BYTES, MAX_EVIDENCE_ITEMS, MAX_MESSAGE_LENGTH, MAX_REQUEST_IDS
from apps.cases.models import Case, HistoryEntry, ReportType
from apps.cases.states import Status
from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.tenants.api.serializers.fields import OriginField
from ucap.urls import Target


class EvidenceSerializer(serializers.Serializer[None]):
    evidence = serializers.ListField(
        child=serializers.DictField(), max_length=MAX_EVIDENCE_ITEMS, default=list
    )

    def validate_evidence(self, evidence: list[Any]) -> list[Any]:
        if len(msgspec.json.encode(evidence)) > MAX_EVIDENCE_BYTES:
            raise serializers.ValidationError(f"Evidence is at most {MAX_EVIDENCE_BYTES} bytes of JSON.")
        return evidence


class MoreRequestsSerializer(EvidenceSerializer):
    request_uuids = serializers.ListField(child=fields.UUIDField(), min_length=1, max_length=MAX_REQUEST_IDS)


class NewReportSerializer(EvidenceSerializer):
    type = fields.ChoiceField(ReportType.choices)
    request_uuids = serializers.ListField(child=fields.UUIDField(), max_length=MAX_REQUEST_IDS, default=list)
    report_message = serializers.CharField(max_length=MAX_MESSAGE_LENGTH, allow_blank=True, default="")
    origin = OriginField(required=False)
    since = fields.DateTimeField(required=False)
    until = fields.EndDateTimeField(exclusive=False, required=False)

    def validate_origin(self, target: Target) -> str:
        return target.origin


class ReportQuerySerializer(PageQuerySerializer):
    status = fields.ChoiceField(Status.choices, required=False)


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
    origin = fields.TextOrNullField()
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
    by_mail = serializers.BooleanField(
        help_text="Whether it came by mail, from whoever had the reply address."
    )
    attachments = AttachmentSerializer(many=True)
    created_at = serializers.DateTimeField()


class NewMessageSerializer(serializers.Serializer[None]):
    message = serializers.CharField(max_length=MAX_MESSAGE_LENGTH)


class MessageWithFilesSerializer(NewMessageSerializer, WithFilesSerializer):
    pass
