from typing import Any
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import fields
from apps.privacy import access, redaction
from apps.tenants.authentication import SiteEndpoint
from apps.tenants.fields import MAX_REASON_LENGTH
from apps.tenants.models import Decision


class SubjectSerializer(serializers.Serializer[Any]):
    request_uuid = fields.Id(required=False, allow_null=True)
    report_uuid = fields.Id(required=False, allow_null=True)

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


class RedactionRequestList(SiteEndpoint):
    @extend_schema(request=NewRedactionRequestSerializer, responses={201: RedactionRequestSerializer})
    def post(self, request: Request) -> Response:
        """Ask staff to remove personal data from one of your records or reports. Needs `reports:write`."""
        made = redaction.request_redaction(self.caller, **self.validated(NewRedactionRequestSerializer))
        location = f"{settings.SITE_API_URL}/redaction-requests/{made.uuid}"
        return Response(RedactionRequestSerializer(made).data, 201, headers={"Location": location})


class RedactionRequestDetail(SiteEndpoint):
    @extend_schema(responses=RedactionRequestSerializer)
    def get(self, request: Request, redaction_request_uuid: UUID) -> Response:
        """Show what staff decided. Needs `reports:read`."""
        return Response(
            RedactionRequestSerializer(access.access_request(self.caller, redaction_request_uuid)).data
        )
