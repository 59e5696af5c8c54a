"""Serializers for redaction requests."""

from typing import Any

from rest_framework import serializers

from apps.core.api import fields
from apps.tenants.api.serializers.staff import TenantSerializer
from apps.tenants.models import Decision
from apps.tenants.models.claims import MAX_REASON_LENGTH


class SubjectSerializer(serializers.Serializer[Any]):
    request_uuid = fields.UUIDField(required=False, allow_null=True)
    report_uuid = fields.UUIDField(required=False, allow_null=True)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if bool(attrs.get("request_uuid")) == bool(attrs.get("report_uuid")):
            raise serializers.ValidationError("Give either request_uuid or report_uuid.")
        return attrs


class NewRedactionRequestSerializer(SubjectSerializer):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH)


class RedactionRequestSerializer(SubjectSerializer):
    """Leaves out the reason, so that no stored reply holds it."""

    redaction_request_uuid = serializers.UUIDField(source="uuid")
    status = serializers.ChoiceField(Decision.choices)
    message = serializers.CharField(allow_blank=True)
    created_at = serializers.DateTimeField()


class StaffRedactionRequestSerializer(RedactionRequestSerializer):
    reason = serializers.CharField(allow_blank=True)
    tenant = TenantSerializer()
