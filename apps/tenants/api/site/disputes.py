"""The holder's side of a dispute. The challenger follows it through its authorization."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.jobs.scheduling import enqueue
from apps.tenants import access, overlaps, tasks
from apps.tenants.actions import disputes
from apps.tenants.api.site.challenges import OWNERS_CHECKS, ChallengedSerializer
from apps.tenants.authentication import SiteEndpoint
from apps.tenants.models import Dispute, DisputeStatus, Permission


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
        return [claim.pattern for claim in overlaps.also_at_stake(dispute)]

    def get_holder_keeps(self, dispute: Dispute) -> list[str]:
        twin = overlaps.twin_kept_by_holder(dispute)
        return [f"https://{twin}"] if twin else []


class DisputeDetail(SiteEndpoint):
    @extend_schema(responses=DisputeSerializer)
    def get(self, request: Request, dispute_uuid: UUID) -> Response:
        """Show a dispute over one of your sites, with the fresh challenge that answers it."""
        return Response(DisputeSerializer(access.access_dispute(self.caller, dispute_uuid)).data)


class FreshProof(SiteEndpoint):
    rate_limit = OWNERS_CHECKS

    @extend_schema(request=None, responses={202: DisputeSerializer})
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Look for your fresh proof now, instead of within the hour. Needs any `:write` permission."""
        dispute = access.access_dispute(self.caller, dispute_uuid)
        disputes.request_check(self.caller, dispute)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(DisputeSerializer(dispute).data, 202)


class HandOver(SiteEndpoint):
    permission = Permission.WRITE_ORIGINS

    @extend_schema(request=None, responses={202: DisputeSerializer})
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Give the challenger the site and all in `also_transfers`. Exclusions stay, and no case passes."""
        dispute = access.access_dispute(self.caller, dispute_uuid)
        disputes.hand_over(self.caller, dispute)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(DisputeSerializer(dispute).data, 202)
