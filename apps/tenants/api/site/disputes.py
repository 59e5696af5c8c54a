"""The holder's side of a dispute. The challenger follows it through its authorization."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.jobs.scheduling import enqueue
from apps.tenants import access, actions, tasks
from apps.tenants.api.base import RECHECK_RATE_LIMIT, SiteEndpoint
from apps.tenants.api.serializers.disputes import DisputeSerializer
from apps.tenants.models import Permission


class DisputeDetailEndpoint(SiteEndpoint):
    @extend_schema(responses=DisputeSerializer)
    def get(self, request: Request, dispute_uuid: UUID) -> Response:
        """Show a dispute over one of your sites, with the fresh challenge that answers it."""
        return Response(DisputeSerializer(access.get_dispute(self.caller, dispute_uuid)).data)


class DisputeVerifyEndpoint(SiteEndpoint):
    rate_limit = RECHECK_RATE_LIMIT

    @extend_schema(request=None, responses={202: DisputeSerializer})
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Look for your fresh proof now, instead of within the hour. Needs any `:write` permission."""
        dispute = access.get_dispute(self.caller, dispute_uuid)
        actions.request_dispute_check(self.caller, dispute)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(DisputeSerializer(dispute).data, 202)


class DisputeHandOverEndpoint(SiteEndpoint):
    permission = Permission.WRITE_ORIGINS

    @extend_schema(request=None, responses={202: DisputeSerializer})
    def post(self, request: Request, dispute_uuid: UUID) -> Response:
        """Give the challenger the site and all in `also_transfers`. Exclusions stay, and no case passes."""
        dispute = access.get_dispute(self.caller, dispute_uuid)
        actions.hand_over_site(self.caller, dispute)
        enqueue(tasks.advance_dispute, str(dispute.uuid))
        return Response(DisputeSerializer(dispute).data, 202)
