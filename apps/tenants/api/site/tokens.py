from datetime import datetime
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils import timezone
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import fields
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.core.problems import Unauthenticated, found
from apps.core.rate_limits import DAY, MINUTE, Limit
from apps.tenants import access, people, sites
from apps.tenants.actions import tokens
from apps.tenants.authentication import RotationAuthentication, SiteEndpoint
from apps.tenants.fields import MAX_NETWORKS, MAX_TOKEN_SITES, Network, SitePattern
from apps.tenants.models import Permission, SiteToken
from ucap import possession


class TokenWishSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=100, allow_blank=True, required=False)
    permissions = serializers.ListField(
        child=fields.Choice(Permission.values),
        min_length=1,
        max_length=20,
        required=False,
        help_text="`requests:read`, `reports:read` and `exclusions:read` read everything, and write nothing.",
    )
    allowed_networks = serializers.ListField(
        child=Network(), min_length=1, max_length=MAX_NETWORKS, required=False
    )
    public_key = serializers.DictField(
        required=False, help_text="An Ed25519 JWK whose key must sign each call."
    )
    expires_at = fields.Time(required=False, help_text="Rotation cannot extend this.")

    def validate_public_key(self, jwk: dict[str, Any]) -> dict[str, str]:
        try:
            return possession.read_public_key(jwk)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def validate_expires_at(self, moment: datetime) -> datetime:
        if moment <= timezone.now():
            raise serializers.ValidationError("Give a time in the future.")
        return moment


class NewTokenSerializer(TokenWishSerializer):
    origins = serializers.ListField(
        source="sites", child=SitePattern(), min_length=1, max_length=MAX_TOKEN_SITES, required=False
    )
    member_uuid = fields.Id(
        required=False, help_text="Makes it that member's token, which ends with the membership."
    )


class TokenSerializer(serializers.Serializer[SiteToken]):
    token_uuid = serializers.UUIDField(source="uuid")
    name = serializers.CharField(allow_blank=True)
    permissions = serializers.ListField(child=serializers.CharField())
    origins = serializers.SerializerMethodField(
        help_text="Null covers all that the tenant owns, now and later."
    )
    allowed_networks = serializers.ListField(child=serializers.CharField(), allow_null=True)
    public_key = serializers.DictField(allow_null=True)
    member_uuid = serializers.UUIDField(source="member_id", allow_null=True)
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField()
    last_used_at = serializers.DateTimeField(allow_null=True)

    def get_origins(self, token: SiteToken) -> list[str] | None:
        return None if token.sites is None else [sites.pattern(key) for key in token.sites]


class IssuedTokenSerializer(TokenSerializer):
    access_token = serializers.CharField(read_only=True, help_text="Shown only now.")


def issued_response(token: SiteToken, secret: str) -> Response:
    location = f"{settings.SITE_API_URL}/tokens/{token.uuid}"
    return Response(
        {"access_token": secret, **TokenSerializer(token).data}, 201, headers={"Location": location}
    )


class TokenEndpoint(SiteEndpoint):
    """Counted apart from the tenant's calls, so that a stolen token cannot use up the means to revoke it."""

    rate_limit = Limit("tokens", 600, MINUTE)

    def counted_as(self) -> object:
        return self.caller.token.lineage


class TokenList(TokenEndpoint):
    permission = Permission.WRITE_TOKENS

    @extend_schema(parameters=[PageQuery], responses=page_of(TokenSerializer))
    def get(self, request: Request) -> Response:
        """List the calling token, and the live tokens made from it."""
        return paginate(
            request, access.tokens_made_from(self.caller), self.validated(PageQuery), TokenSerializer
        )

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request) -> Response:
        """Make a narrower token. It inherits the caller's limits, and is revoked with it."""
        wanted = self.validated(NewTokenSerializer)
        if "member_uuid" in wanted:
            wanted["member"] = found(
                people.managed_by_token(self.caller).filter(uuid=wanted.pop("member_uuid")).first()
            )
        return issued_response(*tokens.issue_token(self.caller, tokens.Wish(**wanted)))


class TokenDetail(TokenEndpoint):
    @extend_schema(responses=TokenSerializer)
    def get(self, request: Request, token_uuid: UUID) -> Response:
        """Show the calling token or, with `tokens:write`, one made from it."""
        return Response(TokenSerializer(access.access_token(self.caller, token_uuid)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_uuid: UUID) -> Response:
        """Revoke a token, and every token made from it."""
        tokens.revoke_token(self.caller, access.access_token(self.caller, token_uuid))
        return Response(status=204)


class Rotation(TokenEndpoint):
    authentication_classes = [RotationAuthentication]
    # Each rotation leaves a row behind.
    rate_limit = Limit("rotations", 1000, DAY)

    @extend_schema(request=None, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, token_uuid: UUID) -> Response:
        """Replace a token. The old one can only replay this call, until the new one is used."""
        if self.caller.token.revoked_at:
            raise Unauthenticated
        return issued_response(
            *tokens.rotate_token(self.caller, access.access_token(self.caller, token_uuid))
        )
