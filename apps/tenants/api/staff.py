"""The staff API for disputes, history requests and quotas."""

from typing import Any
from uuid import UUID

from django.utils.functional import cached_property
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api import fields
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.core.jobs.scheduling import enqueue
from apps.core.problems import found
from apps.tenants import desks, sites, tasks
from apps.tenants.actions import disputes, history, organisations
from apps.tenants.api.site.challenges import ChallengedSerializer
from apps.tenants.api.site.disputes import DisputeSerializer
from apps.tenants.api.site.origins import ClaimSerializer, HistoryRequestSerializer
from apps.tenants.fields import MAX_QUOTA_FACTOR, MAX_REASON_LENGTH, Origin
from apps.tenants.models import Claim, Decision, DisputeStatus, HistoryRequest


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
        """Fetched once for a whole page."""
        shown: Any = self.root.instance
        return history.other_owners(shown if self.parent else [shown])


class DisputeQuery(PageQuery):
    status = fields.Choice(DisputeStatus.values, required=False)


class DecisionQuery(PageQuery):
    status = fields.Choice(Decision.values, required=False)


class TenantQuery(PageQuery):
    origin = Origin(required=False, help_text="Finds the tenant that owns it.")


class ReasonedSerializer(serializers.Serializer[None]):
    message = serializers.CharField(
        max_length=MAX_REASON_LENGTH, help_text="The reason. Those concerned read it."
    )


class DisputeDecisionSerializer(ReasonedSerializer):
    winner = fields.Choice(["holder", "challenger"])


class DecisionSerializer(ReasonedSerializer):
    grant = serializers.BooleanField()


class HistoryDecisionSerializer(DecisionSerializer):
    since = fields.Time(required=False, help_text="Grants less than was asked for.")
    include_other_owners = serializers.BooleanField(default=False)


class QuotaSerializer(serializers.Serializer[None]):
    factor = serializers.IntegerField(min_value=1, max_value=MAX_QUOTA_FACTOR)


class DisputeList(StaffEndpoint):
    @extend_schema(parameters=[DisputeQuery], responses=page_of(StaffDisputeSerializer))
    def get(self, request: Request) -> Response:
        """List disputes, with each side's proof."""
        return paginate(
            request, desks.disputes(self.caller), self.validated(DisputeQuery), StaffDisputeSerializer
        )


class DisputeDecision(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=DisputeDecisionSerializer, responses=StaffDisputeSerializer)
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Decide a dispute. A challenger gets the site once its proof has been seen again."""
        dispute = found(desks.disputes(self.caller).filter(uuid=dispute_uuid).first())
        decision = self.validated(DisputeDecisionSerializer)
        disputes.decide(self.caller, dispute, **decision)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(StaffDisputeSerializer(dispute).data)


class HistoryRequestList(StaffEndpoint):
    @extend_schema(parameters=[DecisionQuery], responses=page_of(StaffHistoryRequestSerializer))
    def get(self, request: Request) -> Response:
        """List requests for earlier records, with whoever else owned the site then."""
        requests = desks.history_requests(self.caller)
        return paginate(request, requests, self.validated(DecisionQuery), StaffHistoryRequestSerializer)


class HistoryDecision(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=HistoryDecisionSerializer, responses=StaffHistoryRequestSerializer)
    def post(self, request: Request, history_request_uuid: UUID) -> Response:
        """Grant or refuse a request for earlier records."""
        asked = found(desks.history_requests(self.caller).filter(uuid=history_request_uuid).first())
        history.decide(self.caller, asked, **self.validated(HistoryDecisionSerializer))
        return Response(StaffHistoryRequestSerializer(asked).data)


class TenantList(StaffEndpoint):
    @extend_schema(parameters=[TenantQuery], responses=page_of(TenantSerializer))
    def get(self, request: Request) -> Response:
        """List tenants."""
        query = self.validated(TenantQuery)
        owning = sites.origin_key(query["origin"].origin) if "origin" in query else None
        return paginate(request, desks.tenants(self.caller, owning), query, TenantSerializer)


class TenantQuota(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=QuotaSerializer, responses=TenantSerializer)
    def post(self, request: Request, tenant_uuid: UUID) -> Response:
        """Multiply a tenant's daily quotas."""
        tenant = found(desks.tenants(self.caller).filter(uuid=tenant_uuid).first())
        organisations.set_quota_factor(self.caller, tenant, self.validated(QuotaSerializer)["factor"])
        return Response(TenantSerializer(tenant).data)
