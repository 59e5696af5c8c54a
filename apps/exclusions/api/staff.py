"""The operator's blocks, for its own tools."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.api.base import StaffEndpoint
from apps.accounts.roles import StaffPermission
from apps.core.api import fields
from apps.core.api.pagination import page_of, paginate
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import access, blocks
from apps.exclusions.api.site import ExclusionQuery, ScopeSerializer
from apps.exclusions.models import MAX_REASON_LENGTH, PAUSE, Block, Status
from apps.tenants.api.serializers.fields import OriginField
from ucap.scopes import Scope, ScopeType


class BlockScopeSerializer(ScopeSerializer):
    type = fields.Choice([*(scope_type.value for scope_type in ScopeType), PAUSE])


class BlockReasonSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, help_text="Only staff can read it.")


class NewBlockSerializer(BlockReasonSerializer):
    origin = OriginField(default=None, allow_null=True, help_text="Not for a pause.")
    scope = BlockScopeSerializer()
    crawler_class = serializers.CharField(default=ALL_CLASSES, max_length=50)
    report_uuid = fields.Id(default=None, allow_null=True, help_text="The case whose page lists the block.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (attrs["origin"] is None) != (attrs["scope"]["type"] == PAUSE):
            raise serializers.ValidationError(
                {"origin": "A pause takes no origin. Any other block needs one."}
            )
        return attrs


class BlockQuery(ExclusionQuery):
    report_uuid = fields.Id(required=False)


class BlockSerializer(serializers.Serializer[Block]):
    block_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.SerializerMethodField()
    scope = serializers.SerializerMethodField()
    crawler_class = serializers.CharField(source="policy.crawler_class")
    status = serializers.ChoiceField(Status.choices)
    report_uuid = serializers.UUIDField(source="case_uuid", allow_null=True)
    reason = serializers.CharField()
    created_by = serializers.EmailField(source="created_by.email", allow_null=True)
    created_at = serializers.DateTimeField()
    lift_reason = fields.TextOrNull()
    lifted_by = serializers.EmailField(source="lifted_by.email", allow_null=True)
    lifted_at = serializers.DateTimeField(source="policy.active_until", allow_null=True)

    def get_origin(self, block: Block) -> str | None:
        return None if block.policy.is_pause else block.policy.origin

    @extend_schema_field(BlockScopeSerializer)
    def get_scope(self, block: Block) -> dict[str, str]:
        policy = block.policy
        has_path = policy.scope_type == ScopeType.PATH_PREFIX
        return {"type": policy.scope_type} | ({"path": policy.shown_path or "/"} if has_path else {})


class BlockList(StaffEndpoint):
    @extend_schema(parameters=[BlockQuery], responses=page_of(BlockSerializer))
    def get(self, request: Request) -> Response:
        """List the operator's blocks, newest first."""
        query = self.validated(BlockQuery)
        found = access.blocks_for_staff(self.caller)
        if status := query.pop("status", None):
            found = found.filter(policy__status=status)
        if "report_uuid" in query:
            found = found.filter(case_uuid=query["report_uuid"])
        return paginate(request, found, query, BlockSerializer)

    @extend_schema(request=NewBlockSerializer, responses={201: BlockSerializer})
    def post(self, request: Request) -> Response:
        """Stop crawling a path or an origin. A lead can also block a domain, or pause a crawler class."""
        wanted = self.validated(NewBlockSerializer)
        name, why = (
            wanted["crawler_class"].lower(),
            {"reason": wanted["reason"], "case_uuid": wanted["report_uuid"]},
        )
        if wanted["origin"] is None:
            block = blocks.pause_class(self.caller, name, **why)
        else:
            scope = Scope.parse(origin=wanted["origin"].origin, **wanted["scope"])
            block = blocks.block_scope(self.caller, scope, crawler_class=name, **why)
        return Response(BlockSerializer(block).data, 201)


class BlockDetail(StaffEndpoint):
    @extend_schema(responses=BlockSerializer)
    def get(self, request: Request, block_uuid: UUID) -> Response:
        """Show a block. `active` is the same guarantee as for an exclusion."""
        return Response(BlockSerializer(access.access_block(self.caller, block_uuid)).data)


class Lift(StaffEndpoint):
    permission = StaffPermission.WORK_CASES

    @extend_schema(request=BlockReasonSerializer, responses={202: BlockSerializer})
    def post(self, request: Request, block_uuid: UUID) -> Response:
        """Lift a block. An exclusion of the same scope stays in force."""
        block = access.access_block(self.caller, block_uuid)
        blocks.lift_block(self.caller, block, self.validated(BlockReasonSerializer)["reason"])
        return Response(BlockSerializer(block).data, 202)
