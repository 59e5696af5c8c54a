from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import fields
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.core.jobs.scheduling import enqueue
from apps.tenants import access, overlaps, tasks
from apps.tenants.actions import history, rechecks
from apps.tenants.api.site.challenges import OWNERS_CHECKS, ChallengedSerializer
from apps.tenants.api.site.disputes import DisputeSerializer
from apps.tenants.authentication import SiteEndpoint
from apps.tenants.fields import MAX_REASON_LENGTH
from apps.tenants.models import Claim, Decision, Dispute, DisputeStatus
from apps.tenants.reach import Reach


class HistoryRequestSerializer(serializers.Serializer[Any]):
    history_request_uuid = serializers.UUIDField(source="uuid", read_only=True)
    since = fields.Time(help_text="Once granted, the start of the time that was granted.")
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
            if caller.parts_of(dispute.site) or dispute.concerns(claim.tenant_id, claim.site)
        ]
        return DisputeSerializer(shown, many=True).data

    @extend_schema_field(HeldSiteSerializer(many=True))
    def get_held_by_others(self, claim: Claim) -> object:
        caller = self.context["caller"]
        shown = [row for row in self._held[claim.uuid] if caller.parts_of(row.claim.site)]
        return HeldSiteSerializer(shown, many=True).data

    # Both are fetched once for a whole page.
    @cached_property
    def _disputes(self) -> dict[UUID, list[Dispute]]:
        return overlaps.disputes_by_claim(self.context["caller"].tenant_id)

    @cached_property
    def _held(self) -> dict[UUID, list[overlaps.HeldSite]]:
        shown: Any = self.root.instance
        return overlaps.held_by_others(shown if self.parent else [shown])


class ClaimList(SiteEndpoint):
    @extend_schema(parameters=[PageQuery], responses=page_of(OwnClaimSerializer))
    def get(self, request: Request) -> Response:
        """List the claims that this token covers, with the health of their proofs and any disputes."""
        claims = Reach(self.caller).claims()
        return paginate(request, claims, self.validated(PageQuery), OwnClaimSerializer, caller=self.caller)


class ClaimEndpoint(SiteEndpoint):
    def show(self, claim: Claim, status: int = 200) -> Response:
        return Response(OwnClaimSerializer(claim, context={"caller": self.caller}).data, status)


class ClaimDetail(ClaimEndpoint):
    @extend_schema(responses=OwnClaimSerializer)
    def get(self, request: Request, origin_uuid: UUID) -> Response:
        """Show a claim."""
        return self.show(access.access_claim(self.caller, origin_uuid))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, origin_uuid: UUID) -> Response:
        """Give a site up. Its exclusions stay in force. Needs `origins:write`."""
        rechecks.give_up(self.caller, access.access_claim(self.caller, origin_uuid))
        # A repeat of this call must not fail for having succeeded.
        self.caller.relied_on.clear()
        return Response(status=204)


class Recheck(ClaimEndpoint):
    rate_limit = OWNERS_CHECKS

    @extend_schema(request=None, responses={202: OwnClaimSerializer})
    def post(self, request: Request, origin_uuid: UUID) -> Response:
        """Look for the proof now, for example after restoring it. Needs any `:write` permission."""
        claim = access.access_claim(self.caller, origin_uuid)
        rechecks.request_recheck(self.caller, claim)
        enqueue(tasks.recheck_claim, str(claim.uuid))
        return self.show(claim, 202)


class HistoryRequests(SiteEndpoint):
    @extend_schema(parameters=[PageQuery], responses=page_of(HistoryRequestSerializer))
    def get(self, request: Request, origin_uuid: UUID) -> Response:
        """List your requests for this site's earlier records. Needs `requests:read`."""
        requests = access.history_requests(self.caller, access.access_claim(self.caller, origin_uuid))
        return paginate(request, requests, self.validated(PageQuery), HistoryRequestSerializer)

    @extend_schema(request=HistoryRequestSerializer, responses={201: HistoryRequestSerializer})
    def post(self, request: Request, origin_uuid: UUID) -> Response:
        """Ask staff for the records from before you enrolled. Needs `reports:write`."""
        claim = access.access_claim(self.caller, origin_uuid)
        made = history.request_history(self.caller, claim, **self.validated(HistoryRequestSerializer))
        location = settings.UCAP_BASE_URL + request.path
        return Response(HistoryRequestSerializer(made).data, 201, headers={"Location": location})
