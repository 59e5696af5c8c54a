"""Endpoints that list and remove an organisation's members."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.tenants import access, actions
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.api.serializers.members import MemberSerializer
from apps.tenants.models import Permission


class MemberListEndpoint(SiteEndpoint):
    permission = Permission.WRITE_TOKENS

    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(MemberSerializer))
    def get(self, request: Request) -> Response:
        """List the organisation's people."""
        return paginate(
            request,
            access.list_members_for_token(self.caller),
            self.get_validated_data(PageQuerySerializer),
            MemberSerializer,
        )


class MemberDetailEndpoint(SiteEndpoint):
    permission = Permission.WRITE_TOKENS

    @extend_schema(responses={204: None})
    def delete(self, request: Request, member_uuid: UUID) -> Response:
        """Remove a member. Their tokens end, and the organisation's do not."""
        membership = access.get_member_for_token(self.caller, member_uuid)
        actions.end_membership(self.caller, membership)
        return Response(status=204)
