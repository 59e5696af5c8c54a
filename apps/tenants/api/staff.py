"""The staff API for disputes, history requests and quotas."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api.pagination import page_serializer, paginate
from apps.core.jobs.scheduling import enqueue
from apps.tenants import access, actions, sites, tasks
from apps.tenants.api.serializers.staff import (
    DecisionQuerySerializer,
    DisputeDecisionSerializer,
    DisputeQuerySerializer,
    HistoryDecisionSerializer,
    QuotaSerializer,
    StaffDisputeSerializer,
    StaffHistoryRequestSerializer,
    TenantQuerySerializer,
    TenantSerializer,
)


class DisputeListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[DisputeQuerySerializer], responses=page_serializer(StaffDisputeSerializer))
    def get(self, request: Request) -> Response:
        """List disputes, with each side's proof."""
        return paginate(
            request,
            access.list_disputes_for_staff(self.caller),
            self.get_validated_data(DisputeQuerySerializer),
            StaffDisputeSerializer,
        )


class DisputeDecisionEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=DisputeDecisionSerializer, responses=StaffDisputeSerializer)
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Decide a dispute. A challenger gets the site once its proof has been seen again."""
        dispute = access.get_dispute_for_staff(self.caller, dispute_uuid)
        decision = self.get_validated_data(DisputeDecisionSerializer)
        actions.decide_dispute(self.caller, dispute, **decision)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(StaffDisputeSerializer(dispute).data)


class HistoryRequestListEndpoint(StaffEndpoint):
    @extend_schema(
        parameters=[DecisionQuerySerializer], responses=page_serializer(StaffHistoryRequestSerializer)
    )
    def get(self, request: Request) -> Response:
        """List requests for earlier records, with whoever else owned the site then."""
        requests = access.list_history_requests_for_staff(self.caller)
        return paginate(
            request, requests, self.get_validated_data(DecisionQuerySerializer), StaffHistoryRequestSerializer
        )


class HistoryDecisionEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=HistoryDecisionSerializer, responses=StaffHistoryRequestSerializer)
    def post(self, request: Request, history_request_uuid: UUID) -> Response:
        """Grant or refuse a request for earlier records."""
        history_request = access.get_history_request_for_staff(self.caller, history_request_uuid)
        actions.decide_history_request(
            self.caller, history_request, **self.get_validated_data(HistoryDecisionSerializer)
        )
        return Response(StaffHistoryRequestSerializer(history_request).data)


class TenantListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[TenantQuerySerializer], responses=page_serializer(TenantSerializer))
    def get(self, request: Request) -> Response:
        """List tenants."""
        query = self.get_validated_data(TenantQuerySerializer)
        owning = sites.origin_key(query["origin"].origin) if "origin" in query else None
        return paginate(request, access.list_tenants_for_staff(self.caller, owning), query, TenantSerializer)


class TenantQuotaEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=QuotaSerializer, responses=TenantSerializer)
    def post(self, request: Request, tenant_uuid: UUID) -> Response:
        """Multiply a tenant's daily quotas."""
        tenant = access.get_tenant_for_staff(self.caller, tenant_uuid)
        actions.set_quota_factor(self.caller, tenant, self.get_validated_data(QuotaSerializer)["factor"])
        return Response(TenantSerializer(tenant).data)
