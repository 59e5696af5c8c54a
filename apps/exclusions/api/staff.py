"""The staff API's endpoints for blocks."""

from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api.pagination import page_serializer, paginate
from apps.exclusions import access, actions
from apps.exclusions.api.serializers import (
    BlockQuerySerializer,
    BlockReasonSerializer,
    BlockSerializer,
    NewBlockSerializer,
)
from ucap.scopes import Scope


class BlockListEndpoint(StaffEndpoint):
    @extend_schema(parameters=[BlockQuerySerializer], responses=page_serializer(BlockSerializer))
    def get(self, request: Request) -> Response:
        """List the operator's blocks, newest first."""
        query = self.get_validated_data(BlockQuerySerializer)
        blocks = access.list_blocks(self.caller)
        if status := query.pop("status", None):
            blocks = blocks.filter(policy__status=status)
        if "report_uuid" in query:
            blocks = blocks.filter(case_uuid=query["report_uuid"])
        if "incident_uuid" in query:
            blocks = blocks.filter(incident_uuid=query["incident_uuid"])
        return paginate(request, blocks, query, BlockSerializer)

    @extend_schema(request=NewBlockSerializer, responses={201: BlockSerializer})
    def post(self, request: Request) -> Response:
        """Block or limit a path, a pattern or an origin. A domain, a job or a pause needs a lead."""
        data = self.get_validated_data(NewBlockSerializer)
        name, details = (
            data["crawler_class"].lower(),
            {
                "reason": data["reason"],
                "case_uuid": data["report_uuid"],
                "incident_uuid": data["incident_uuid"],
            },
        )
        if job := data["scope"].get("job"):
            block = actions.block_job(self.caller, job, crawler_class=name, **details)
        elif data["origin"] is None:
            block = actions.pause_class(self.caller, name, **details)
        else:
            scope = Scope.parse(origin=data["origin"].origin, **data["scope"])
            block = actions.block_scope(
                self.caller,
                scope,
                crawler_class=name,
                requests_per_minute=data["requests_per_minute"],
                **details,
            )
        return Response(BlockSerializer(block).data, 201)


class BlockDetailEndpoint(StaffEndpoint):
    @extend_schema(responses=BlockSerializer)
    def get(self, request: Request, block_uuid: UUID) -> Response:
        """Show a block. `active` is the same guarantee as for an exclusion."""
        return Response(BlockSerializer(access.get_block(self.caller, block_uuid)).data)


class LiftBlockEndpoint(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    @extend_schema(request=BlockReasonSerializer, responses={202: BlockSerializer})
    def post(self, request: Request, block_uuid: UUID) -> Response:
        """Lift a block. An exclusion of the same scope stays in force."""
        block = access.get_block(self.caller, block_uuid)
        actions.lift_block(self.caller, block, self.get_validated_data(BlockReasonSerializer)["reason"])
        return Response(BlockSerializer(block).data, 202)
