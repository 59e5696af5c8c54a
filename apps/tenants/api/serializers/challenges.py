"""The base serializer of authorizations, claims and disputes."""

from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.tenants import proofs
from apps.tenants.models import Dispute
from apps.tenants.models.claims import Challenged


class ChallengeSerializer(serializers.Serializer[None]):
    name = serializers.CharField(required=False, help_text="For DNS: the name of the TXT record.")
    url = serializers.CharField(required=False, help_text="For HTTPS: where to serve the value.")
    value = serializers.CharField()


class ChallengedSerializer(serializers.Serializer[Any]):
    """What authorizations, claims and disputes have in common."""

    origin = serializers.CharField()
    scope = serializers.CharField()
    method = serializers.CharField()
    challenge = serializers.SerializerMethodField()
    last_error = fields.TextOrNullField()
    last_error_code = fields.TextOrNullField()

    @extend_schema_field(ChallengeSerializer)
    def get_challenge(self, row: Challenged) -> dict[str, str]:
        # A holder answers a dispute where its own claim is proved.
        site = row.claim.site if isinstance(row, Dispute) else row.site
        return proofs.instructions(row.method, site, row.challenge_value)
