"""The staff API for redaction."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api.pagination import page_serializer, paginate
from apps.privacy import access, actions
from apps.privacy.api.serializers import (
    RedactionRequestSerializer,
    StaffRedactionRequestSerializer,
    SubjectSerializer,
)
from apps.tenants.api.serializers.staff import DecisionQuerySerializer, DecisionSerializer


class RedactionRequestListEndpoint(StaffEndpoint):
    @extend_schema(
        parameters=[DecisionQuerySerializer],
        responses=page_serializer(StaffRedactionRequestSerializer),
    )
    def get(self, request: Request) -> Response:
        """List tenants' requests for redaction."""
        requests = access.list_redaction_requests_for_staff(self.caller)
        return paginate(
            request,
            requests,
            self.get_validated_data(DecisionQuerySerializer),
            StaffRedactionRequestSerializer,
        )


class RedactionDecisionEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=DecisionSerializer, responses=RedactionRequestSerializer)
    def post(self, request: Request, redaction_request_uuid: UUID) -> Response:
        """Grant or refuse a request. Granting it redacts at once, and cannot be undone."""
        redaction_request = access.get_redaction_request_for_staff(self.caller, redaction_request_uuid)
        actions.decide_redaction_request(
            self.caller, redaction_request, **self.get_validated_data(DecisionSerializer)
        )
        return Response(RedactionRequestSerializer(redaction_request).data)


class RedactionListEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=SubjectSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Redact a record or a case for someone who is not a tenant. This cannot be undone."""
        actions.redact(self.caller, **self.get_validated_data(SubjectSerializer))
        return Response(status=204)
