"""Serializers of site tokens."""

from datetime import datetime
from typing import Any

from django.utils import timezone
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from apps.core.api import fields
from apps.tenants import sites
from apps.tenants.api.serializers.fields import NetworkField, SitePatternField
from apps.tenants.models import Permission, SiteToken
from apps.tenants.models.tokens import MAX_NETWORKS, MAX_TOKEN_SITES
from ucap import possession


@extend_schema_serializer(component_name="TokenWish")
class TokenSpecSerializer(serializers.Serializer[None]):
    name = serializers.CharField(max_length=100, allow_blank=True, required=False)
    permissions = serializers.ListField(
        child=fields.ChoiceField(Permission.values),
        min_length=1,
        max_length=20,
        required=False,
        help_text="`requests:read`, `reports:read` and `exclusions:read` read everything, and write nothing.",
    )
    allowed_networks = serializers.ListField(
        child=NetworkField(), min_length=1, max_length=MAX_NETWORKS, required=False
    )
    public_key = serializers.DictField(
        required=False, help_text="An Ed25519 JWK whose key must sign each call."
    )
    expires_at = fields.DateTimeField(required=False, help_text="Rotation cannot extend this.")

    def validate_public_key(self, jwk: dict[str, Any]) -> dict[str, str]:
        try:
            return possession.read_public_key(jwk)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None

    def validate_expires_at(self, moment: datetime) -> datetime:
        if moment <= timezone.now():
            raise serializers.ValidationError("Give a time in the future.")
        return moment


@extend_schema_serializer(component_name="NewToken")
class NewTokenSerializer(TokenSpecSerializer):
    origins = serializers.ListField(
        source="sites", child=SitePatternField(), min_length=1, max_length=MAX_TOKEN_SITES, required=False
    )
    member_uuid = fields.UUIDField(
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
