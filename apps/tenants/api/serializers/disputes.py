"""The serializer of a dispute, as its holder sees it."""

from rest_framework import serializers

from apps.tenants import overlaps
from apps.tenants.api.serializers.challenges import ChallengedSerializer
from apps.tenants.models import Dispute, DisputeStatus


class DisputeSerializer(ChallengedSerializer):
    """Says nothing of who the challenger is."""

    dispute_uuid = serializers.UUIDField(source="uuid")
    status = serializers.ChoiceField(DisputeStatus.choices)
    challenger_method = serializers.CharField(source="challenger.method")
    opened_at = serializers.DateTimeField(source="created_at")
    deadline = serializers.DateTimeField()
    holder_proved_at = serializers.DateTimeField(allow_null=True)
    message = serializers.CharField(allow_blank=True)
    also_transfers = serializers.SerializerMethodField(
        help_text="While it is unresolved: the holder's other claims that would pass with the site."
    )
    holder_keeps = serializers.SerializerMethodField(
        help_text="The same name with or without `www`, if the holder has it and it is not in this dispute."
    )

    def get_also_transfers(self, dispute: Dispute) -> list[str]:
        return [claim.pattern for claim in overlaps.list_other_claims_to_transfer(dispute)]

    def get_holder_keeps(self, dispute: Dispute) -> list[str]:
        www_variant = overlaps.find_www_variant_kept_by_holder(dispute)
        return [f"https://{www_variant}"] if www_variant else []
