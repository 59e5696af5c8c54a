"""The staff API for disputes, history requests and quotas."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api.pagination import page_of, paginate
from apps.core.jobs.scheduling import enqueue
from apps.core.problems import found
from apps.tenants import access, sites, tasks
from apps.tenants.actions import disputes, history, organisations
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
    @extend_schema(parameters=[DisputeQuerySerializer], responses=page_of(StaffDisputeSerializer))
    def get(self, request: Request) -> Response:
        """List disputes, with each side's proof."""
        return paginate(
            request,
            access.list_disputes_for_staff(self.caller),
            self.validated(DisputeQuerySerializer),
            StaffDisputeSerializer,
        )


class DisputeDecisionEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=DisputeDecisionSerializer, responses=StaffDisputeSerializer)
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Decide a dispute. A challenger gets the site once its proof has been seen again."""
        dispute = found(access.list_disputes_for_staff(self.caller).filter(uuid=dispute_uuid).first())
        decision = self.validated(DisputeDecisionSerializer)
        disputes.decide_dispute(self.caller, dispute, **decision)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(StaffDisputeSerializer(dispute).data)


class HistoryRequestListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[DecisionQuerySerializer], responses=page_of(StaffHistoryRequestSerializer))
    def get(self, request: Request) -> Response:
        """List requests for earlier records, with whoever else owned the site then."""
        requests = access.list_history_requests_for_staff(self.caller)
        return paginate(
            request, requests, self.validated(DecisionQuerySerializer), StaffHistoryRequestSerializer
        )


class HistoryDecisionEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=HistoryDecisionSerializer, responses=StaffHistoryRequestSerializer)
    def post(self, request: Request, history_request_uuid: UUID) -> Response:
        """Grant or refuse a request for earlier records."""
        asked = found(
            access.list_history_requests_for_staff(self.caller).filter(uuid=history_request_uuid).first()
        )
        history.decide_history_request(self.caller, asked, **self.validated(HistoryDecisionSerializer))
        return Response(StaffHistoryRequestSerializer(asked).data)


class TenantListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[TenantQuerySerializer], responses=page_of(TenantSerializer))
    def get(self, request: Request) -> Response:
        """List tenants."""
        query = self.validated(TenantQuerySerializer)
        owning = sites.origin_key(query["origin"].origin) if "origin" in query else None
        return paginate(request, access.list_tenants_for_staff(self.caller, owning), query, TenantSerializer)


class TenantQuotaEndpoint(StaffEndpoint):
    permission = StaffPermission.DECIDE

    @extend_schema(request=QuotaSerializer, responses=TenantSerializer)
    def post(self, request: Request, tenant_uuid: UUID) -> Response:
        """Multiply a tenant's daily quotas."""
        tenant = found(access.list_tenants_for_staff(self.caller).filter(uuid=tenant_uuid).first())
        organisations.set_quota_factor(self.caller, tenant, self.validated(QuotaSerializer)["factor"])
        return Response(TenantSerializer(tenant).data)
