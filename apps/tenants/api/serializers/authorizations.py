"""Serializers of authorizations."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.tenants import overlaps, sites
from apps.tenants.api.serializers.challenges import ChallengedSerializer
from apps.tenants.api.serializers.claims import HeldSiteSerializer
from apps.tenants.api.serializers.fields import OriginField
from apps.tenants.models import Authorization, AuthorizationStatus, DisputeStatus, Method
from apps.tenants.proofs import is_provable
from ucap.urls import Target


class NewAuthorizationSerializer(serializers.Serializer[None]):
    origin = OriginField(https_only=True)
    contact_email = fields.EmailField(
        default="", help_text="Needed without a token. With one, the tenant's contact serves."
    )
    method = fields.ChoiceField(Method.values, default=Method.DNS.value)
    scope = fields.ChoiceField(["origin", "domain"], default="origin")

    def validate_origin(self, target: Target) -> Target:
        if not is_provable(target.host):
            raise serializers.ValidationError("Give a public DNS name, such as example.org, not an address.")
        return target

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        target = attrs["origin"]
        whole_domain = attrs["scope"] == "domain"
        return {
            **attrs,
            "site": sites.domain_key(target.host) if whole_domain else sites.origin_key(target.origin),
        }


class ChallengersDisputeSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(DisputeStatus.choices)
    deadline = serializers.DateTimeField()
    message = serializers.CharField(allow_blank=True)


class AuthorizationSerializer(ChallengedSerializer):
    authorization_uuid = serializers.UUIDField(source="uuid")
    status = serializers.ChoiceField(AuthorizationStatus.choices)
    expires_at = serializers.DateTimeField()
    contact_email = serializers.EmailField()
    mailbox_confirmed = serializers.BooleanField()
    dispute = serializers.SerializerMethodField()
    held_by_others = serializers.SerializerMethodField(help_text="What a valid domain claim leaves out.")

    @extend_schema_field(HeldSiteSerializer(many=True))
    def get_held_by_others(self, authorization: Authorization) -> object:
        # The secret keeps working after this, but must not reveal later changes of ownership.
        claim = None if authorization.is_too_old else authorization.claim
        return HeldSiteSerializer(overlaps.list_held_by_others(claim) if claim else [], many=True).data

    @extend_schema_field(ChallengersDisputeSerializer(allow_null=True))
    def get_dispute(self, authorization: Authorization) -> object:
        latest = authorization.disputes.order_by("created_at").last()
        return latest and ChallengersDisputeSerializer(latest).data


class StartedAuthorizationSerializer(AuthorizationSerializer):
    enrollment_secret = serializers.CharField(read_only=True)


class CodeSerializer(serializers.Serializer[None]):
    code = serializers.CharField(max_length=40)
