from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core import fields
from apps.core.problems import Unauthenticated
from apps.tenants import access
from apps.tenants.actions import tokens
from apps.tenants.models import Permission, SiteToken


def permissions_field() -> serializers.ListField:
    return serializers.ListField(
        child=fields.Choice(Permission.values), min_length=1, max_length=20, required=False
    )


class TokenSerializer(serializers.Serializer[SiteToken]):
    token_uuid = serializers.UUIDField(source="uuid")
    permissions = serializers.ListField(child=serializers.CharField())
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True)


class IssuedTokenSerializer(TokenSerializer):
    access_token = serializers.CharField(read_only=True, help_text="Shown only now.")


def issued_response(token: SiteToken, secret: str) -> Response:
    location = f"{settings.UCAP_BASE_URL}/ucap/v1/tokens/{token.uuid}"
    return Response(
        {"access_token": secret, **TokenSerializer(token).data}, 201, headers={"Location": location}
    )


class TokenDetail(access.SiteEndpoint):
    @extend_schema(responses=TokenSerializer)
    def get(self, request: Request, token_uuid: UUID) -> Response:
        """Show the calling token or, with `tokens:write`, one made from it."""
        return Response(TokenSerializer(access.access_token(self.caller, token_uuid)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_uuid: UUID) -> Response:
        """Revoke a token, and every token made from it."""
        tokens.revoke_token(self.caller.actor, access.access_token(self.caller, token_uuid))
        return Response(status=204)


class Rotation(access.SiteEndpoint):
    authentication_classes = [access.RotationAuthentication]

    @extend_schema(request=None, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, token_uuid: UUID) -> Response:
        """Replace a token. The old one can only replay this call, until the new one is used."""
        if self.caller.token.revoked_at:
            raise Unauthenticated
        return issued_response(
            *tokens.rotate_token(self.caller.actor, access.access_token(self.caller, token_uuid))
        )
