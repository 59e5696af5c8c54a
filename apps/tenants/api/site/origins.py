"""Endpoints for an organisation's claims, which the API calls origins."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.core.http.urls import absolute_url
from apps.core.jobs.scheduling import enqueue
from apps.tenants import access, actions, tasks
from apps.tenants.access import OwnedSites
from apps.tenants.api.base import RECHECK_RATE_LIMIT, SiteEndpoint
from apps.tenants.api.serializers.claims import HistoryRequestSerializer, OwnClaimSerializer
from apps.tenants.models import Claim


class ClaimListEndpoint(SiteEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(OwnClaimSerializer))
    def get(self, request: Request) -> Response:
        """List the claims that this token covers, with the health of their proofs and any disputes."""
        claims = OwnedSites(self.caller).claims()
        return paginate(
            request,
            claims,
            self.get_validated_data(PageQuerySerializer),
            OwnClaimSerializer,
            caller=self.caller,
        )


class BaseClaimEndpoint(SiteEndpoint):
    def show(self, claim: Claim, status: int = 200) -> Response:
        return Response(OwnClaimSerializer(claim, context={"caller": self.caller}).data, status)


class ClaimDetailEndpoint(BaseClaimEndpoint):
    @extend_schema(responses=OwnClaimSerializer)
    def get(self, request: Request, origin_uuid: UUID) -> Response:
        """Show a claim."""
        return self.show(access.get_claim(self.caller, origin_uuid))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, origin_uuid: UUID) -> Response:
        """Give a site up. Its exclusions stay in force. Needs `origins:write`."""
        actions.remove_site(self.caller, access.get_claim(self.caller, origin_uuid))
        # A repeat of this call must not fail for having succeeded.
        self.caller.relied_on.clear()
        return Response(status=204)


class ClaimVerifyEndpoint(BaseClaimEndpoint):
    rate_limit = RECHECK_RATE_LIMIT

    @extend_schema(request=None, responses={202: OwnClaimSerializer})
    def post(self, request: Request, origin_uuid: UUID) -> Response:
        """Look for the proof now, for example after restoring it. Needs any `:write` permission."""
        claim = access.get_claim(self.caller, origin_uuid)
        actions.request_claim_recheck(self.caller, claim)
        enqueue(tasks.recheck_claim, str(claim.uuid))
        return self.show(claim, 202)


class HistoryRequestListEndpoint(SiteEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(HistoryRequestSerializer))
    def get(self, request: Request, origin_uuid: UUID) -> Response:
        """List your requests for this site's earlier records. Needs `requests:read`."""
        requests = access.list_history_requests(self.caller, access.get_claim(self.caller, origin_uuid))
        return paginate(
            request, requests, self.get_validated_data(PageQuerySerializer), HistoryRequestSerializer
        )

    @extend_schema(request=HistoryRequestSerializer, responses={201: HistoryRequestSerializer})
    def post(self, request: Request, origin_uuid: UUID) -> Response:
        """Ask staff for the records from before you enrolled. Needs `reports:write`."""
        claim = access.get_claim(self.caller, origin_uuid)
        history_request = actions.request_history(
            self.caller, claim, **self.get_validated_data(HistoryRequestSerializer)
        )
        location = absolute_url("site_api:origin_history_requests", claim.uuid)
        return Response(HistoryRequestSerializer(history_request).data, 201, headers={"Location": location})
