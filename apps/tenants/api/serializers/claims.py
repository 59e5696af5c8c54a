"""Serializers of claims and history requests."""

from typing import Any
from uuid import UUID

from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.tenants import overlaps
from apps.tenants.api.serializers.challenges import ChallengedSerializer
from apps.tenants.api.serializers.disputes import DisputeSerializer
from apps.tenants.models import Claim, Decision, Dispute, DisputeStatus
from apps.tenants.models.claims import MAX_REASON_LENGTH


class HistoryRequestSerializer(serializers.Serializer[Any]):
    history_request_uuid = serializers.UUIDField(source="uuid", read_only=True)
    since = fields.DateTimeField(help_text="Once granted, the start of the time that was granted.")
    until = serializers.DateTimeField(
        source="claim.created_at", read_only=True, help_text="When the claim began."
    )
    requested_since = serializers.DateTimeField(
        read_only=True, allow_null=True, help_text="What was asked for, if staff granted less."
    )
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, help_text="Why the site was yours then.")
    status = serializers.ChoiceField(Decision.choices, read_only=True)
    message = serializers.CharField(read_only=True)
    created_at = serializers.DateTimeField(read_only=True)


class ClaimSerializer(ChallengedSerializer):
    origin_uuid = serializers.UUIDField(source="uuid")
    health = serializers.ChoiceField(["ok", "failing", "suspended"])
    owned_since = serializers.DateTimeField(source="created_at")
    history_since = serializers.DateTimeField(allow_null=True)
    last_proved_at = serializers.DateTimeField()
    lapses_at = serializers.DateTimeField(allow_null=True)


class HeldSiteSerializer(serializers.Serializer[Any]):
    """A name under your domain that another tenant holds. Its records and exclusions are not yours."""

    origin = serializers.CharField(source="claim.origin")
    scope = serializers.CharField(source="claim.scope")
    dispute_status = serializers.ChoiceField(
        DisputeStatus.choices, source="dispute.status", allow_null=True, help_text="Of your challenge to it."
    )


class OwnClaimSerializer(ClaimSerializer):
    disputes = serializers.SerializerMethodField()
    held_by_others = serializers.SerializerMethodField()

    @extend_schema_field(DisputeSerializer(many=True))
    def get_disputes(self, claim: Claim) -> object:
        caller = self.context["caller"]
        shown = [
            dispute
            for dispute in self._disputes[claim.uuid]
            if caller.covered_parts(dispute.site) or dispute.concerns(claim.tenant_id, claim.site)
        ]
        return DisputeSerializer(shown, many=True).data

    @extend_schema_field(HeldSiteSerializer(many=True))
    def get_held_by_others(self, claim: Claim) -> object:
        caller = self.context["caller"]
        shown = [row for row in self._held[claim.uuid] if caller.covered_parts(row.claim.site)]
        return HeldSiteSerializer(shown, many=True).data

    # Both are fetched once for a whole page.
    @cached_property
    def _disputes(self) -> dict[UUID, list[Dispute]]:
        return overlaps.disputes_by_claim(self.context["caller"].tenant_id)

    @cached_property
    def _held(self) -> dict[UUID, list[overlaps.HeldSite]]:
        shown: Any = self.root.instance
        return overlaps.held_by_others_by_claim(shown if self.parent else [shown])
