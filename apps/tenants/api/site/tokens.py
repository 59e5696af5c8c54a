"""Endpoints that issue, show, rotate and revoke site tokens."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.core.http.urls import absolute_url
from apps.core.problems import Unauthenticated
from apps.core.rate_limits import DAY, MINUTE, Limit
from apps.tenants import access, actions
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.api.serializers.tokens import IssuedTokenSerializer, NewTokenSerializer, TokenSerializer
from apps.tenants.authentication import RotationAuthentication
from apps.tenants.models import Permission, SiteToken


def issued_response(token: SiteToken, secret: str) -> Response:
    location = absolute_url("site_api:token", token.uuid)
    return Response(
        {"access_token": secret, **TokenSerializer(token).data}, 201, headers={"Location": location}
    )


class BaseTokenEndpoint(SiteEndpoint):
    """Counted apart from the tenant's calls, so that a stolen token cannot use up the means to revoke it."""

    rate_limit = Limit("tokens", 600, MINUTE)

    def rate_limit_key(self) -> object:
        return self.caller.token.lineage


class TokenListEndpoint(BaseTokenEndpoint):
    permission = Permission.WRITE_TOKENS

    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(TokenSerializer))
    def get(self, request: Request) -> Response:
        """List the calling token, and the live tokens made from it."""
        return paginate(
            request,
            access.list_managed_tokens(self.caller),
            self.get_validated_data(PageQuerySerializer),
            TokenSerializer,
        )

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make a narrower token. It inherits the caller's limits, and is revoked with it."""
        wanted = self.get_validated_data(NewTokenSerializer)
        if "member_uuid" in wanted:
            wanted["member"] = access.get_member_for_token(self.caller, wanted.pop("member_uuid"))
        return issued_response(*actions.issue_child_token(self.caller, actions.TokenSpec(**wanted)))


class TokenDetailEndpoint(BaseTokenEndpoint):
    @extend_schema(responses=TokenSerializer)
    def get(self, request: Request, token_uuid: UUID) -> Response:
        """Show the calling token or, with `tokens:write`, one made from it."""
        return Response(TokenSerializer(access.get_token(self.caller, token_uuid)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_uuid: UUID) -> Response:
        """Revoke a token, and every token made from it."""
        actions.revoke_token(self.caller, access.get_token(self.caller, token_uuid))
        return Response(status=204)


class TokenRotateEndpoint(BaseTokenEndpoint):
    authentication_classes = [RotationAuthentication]
    # Each rotation leaves a row behind.
    rate_limit = Limit("rotations", 1000, DAY)

    @extend_schema(request=None, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, token_uuid: UUID) -> Response:
        """Replace a token. The old one can only replay this call, until the new one is used."""
        if self.caller.token.revoked_at:
            raise Unauthenticated
        return issued_response(*actions.rotate_token(self.caller, access.get_token(self.caller, token_uuid)))
