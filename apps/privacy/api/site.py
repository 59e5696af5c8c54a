"""The site API for redaction requests."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.http.urls import absolute_url
from apps.privacy import access, actions
from apps.privacy.api.serializers import NewRedactionRequestSerializer, RedactionRequestSerializer
from apps.tenants.api.base import SiteEndpoint


class RedactionRequestListEndpoint(SiteEndpoint):
    @extend_schema(request=NewRedactionRequestSerializer, responses={201: RedactionRequestSerializer})
    def post(self, request: Request) -> Response:
        """Ask staff to remove personal data from one of your records or reports. Needs `reports:write`."""
        created = actions.request_redaction(
            self.caller, **self.get_validated_data(NewRedactionRequestSerializer)
        )
        location = absolute_url("site_api:redaction_request", created.uuid)
        return Response(RedactionRequestSerializer(created).data, 201, headers={"Location": location})


class RedactionRequestDetailEndpoint(SiteEndpoint):
    @extend_schema(responses=RedactionRequestSerializer)
    def get(self, request: Request, redaction_request_uuid: UUID) -> Response:
        """Show what staff decided. Needs `reports:read`."""
        return Response(
            RedactionRequestSerializer(access.get_redaction_request(self.caller, redaction_request_uuid)).data
        )
