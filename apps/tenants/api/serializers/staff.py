"""Serializers of the staff API for disputes, history requests and quotas."""

from typing import Any
from uuid import UUID

from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.tenants import overlaps
from apps.tenants.api.serializers.challenges import ChallengedSerializer
from apps.tenants.api.serializers.claims import ClaimSerializer, HistoryRequestSerializer
from apps.tenants.api.serializers.disputes import DisputeSerializer
from apps.tenants.api.serializers.fields import OriginField
from apps.tenants.models import Claim, Decision, DisputeStatus, HistoryRequest
from apps.tenants.models.claims import MAX_REASON_LENGTH
from apps.tenants.models.organisations import MAX_QUOTA_FACTOR


class TenantSerializer(serializers.Serializer[Any]):
    tenant_uuid = serializers.UUIDField(source="uuid")
    name = serializers.CharField(source="__str__", help_text="Chosen by the tenant.")
    contact_email = serializers.EmailField()
    contact_confirmed = serializers.BooleanField()
    quota_factor = serializers.IntegerField()
    created_at = serializers.DateTimeField()


class StaffClaimSerializer(ClaimSerializer):
    tenant = TenantSerializer()
    ended_at = serializers.DateTimeField(allow_null=True)


class ChallengerSerializer(ChallengedSerializer):
    contact_email = serializers.EmailField()
    contact_confirmed = serializers.BooleanField()


class StaffDisputeSerializer(DisputeSerializer):
    holder = StaffClaimSerializer(source="claim")
    challenger = ChallengerSerializer()


class StaffHistoryRequestSerializer(HistoryRequestSerializer):
    claim = StaffClaimSerializer()
    other_owners = serializers.SerializerMethodField()

    @extend_schema_field(StaffClaimSerializer(many=True))
    def get_other_owners(self, request: HistoryRequest) -> object:
        return [self.fields["claim"].to_representation(claim) for claim in self._others[request.uuid]]

    @cached_property
    def _others(self) -> dict[UUID, list[Claim]]:
        """Return the other owners of all the requests on the page, fetched once."""
        shown: Any = self.root.instance
        return overlaps.other_owners_by_request(shown if self.parent else [shown])


class DisputeQuerySerializer(PageQuerySerializer):
    status = fields.ChoiceField(DisputeStatus.values, required=False)


class DecisionQuerySerializer(PageQuerySerializer):
    status = fields.ChoiceField(Decision.values, required=False)


class TenantQuerySerializer(PageQuerySerializer):
    origin = OriginField(required=False, help_text="Finds the tenant that owns it.")


class ReasonedSerializer(serializers.Serializer[None]):
    message = serializers.CharField(
        max_length=MAX_REASON_LENGTH, help_text="The reason. Those concerned read it."
    )


class DisputeDecisionSerializer(ReasonedSerializer):
    winner = fields.ChoiceField(["holder", "challenger"])


class DecisionSerializer(ReasonedSerializer):
    grant = serializers.BooleanField()


class HistoryDecisionSerializer(DecisionSerializer):
    since = fields.DateTimeField(required=False, help_text="Grants less than was asked for.")
    include_other_owners = serializers.BooleanField(default=False)


class QuotaSerializer(serializers.Serializer[None]):
    factor = serializers.IntegerField(min_value=1, max_value=MAX_QUOTA_FACTOR)
