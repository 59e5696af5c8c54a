"""The serializers of exclusions, blocks and leases."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.durations import Duration, parse_duration
from apps.exclusions.models import INDEFINITE, MAX_REASON_LENGTH, PAUSE, Block, EndReason, Policy, Status
from apps.tenants import sites
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.scopes import ScopeType


class ScopeSerializer(serializers.Serializer[None]):
    type = fields.ChoiceField([scope_type.value for scope_type in ScopeType])
    path = PathPrefixField(required=False)

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        if ("path" in attrs) != (attrs["type"] == ScopeType.PATH_PREFIX):
            raise serializers.ValidationError(
                {"path": "A path_prefix scope needs a path, and no other takes one."}
            )
        return attrs


class NewExclusionSerializer(serializers.Serializer[None]):
    origin = OriginField()
    scope = ScopeSerializer()
    crawler_class = serializers.CharField(default=ALL_CLASSES, max_length=50)
    action = fields.ChoiceField(["deny"], default="deny")
    duration = serializers.CharField(
        default=INDEFINITE, max_length=40, help_text="`indefinite`, or ISO 8601."
    )
    reason = serializers.CharField(default="", allow_blank=True, max_length=MAX_REASON_LENGTH)
    related_request_uuid = fields.UUIDField(
        default=None, allow_null=True, help_text="Only a reference: it grants nothing."
    )

    def validate_duration(self, text: str) -> Duration:
        return parse_duration(text)


class ExtensionSerializer(serializers.Serializer[None]):
    duration = serializers.CharField(
        required=False, max_length=40, help_text="`indefinite`, or ISO 8601, counted from now."
    )
    scope = ScopeSerializer(required=False, help_text="One that includes the present scope.")
    origin = OriginField(required=False, help_text="With a `domain` scope, a domain above the present host.")
    crawler_class = fields.ChoiceField([ALL_CLASSES], required=False)

    def validate_duration(self, text: str) -> Duration:
        return parse_duration(text)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if "origin" in attrs and "scope" not in attrs:
            raise serializers.ValidationError({"scope": "An origin needs a scope."})
        if not attrs:
            raise serializers.ValidationError("Give a duration, a scope or a crawler_class.")
        return attrs


class ExclusionQuerySerializer(PageQuerySerializer):
    status = fields.ChoiceField(Status.values, required=False)


class ExclusionSerializer(serializers.Serializer[Policy]):
    exclusion_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.SerializerMethodField()
    scope = serializers.SerializerMethodField()
    crawler_class = serializers.CharField()
    path_redacted = serializers.BooleanField(
        help_text="Its record was redacted, so the path reads `/REDACTED`. The real one is still enforced."
    )
    duration = serializers.CharField()
    expires_at = serializers.DateTimeField(allow_null=True)
    status = serializers.ChoiceField(Status.choices)
    end_reason = serializers.ChoiceField(
        EndReason.choices, allow_null=True, help_text="One that ran out has the status `revoked` too."
    )
    rejection_reason = fields.TextOrNullField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    not_covered = serializers.SerializerMethodField(help_text="Crawler classes that no exclusion stops.")
    reason = serializers.SerializerMethodField()
    related_request_uuid = serializers.SerializerMethodField()

    def get_origin(self, policy: Policy) -> str:
        return sites.origin_of(policy.site)

    @extend_schema_field(ScopeSerializer)
    def get_scope(self, policy: Policy) -> dict[str, str]:
        return {"type": policy.scope_type} | (
            {"path": policy.requested_path} if policy.requested_path else {}
        )

    def get_not_covered(self, policy: Policy) -> list[str]:
        return list(self.context["not_covered"])

    def get_reason(self, policy: Policy) -> str | None:
        return policy.reason if policy.author_id == self.context["tenant_id"] else None

    def get_related_request_uuid(self, policy: Policy) -> UUID | None:
        return policy.related_request_uuid if policy.author_id == self.context["tenant_id"] else None


class BreachSerializer(serializers.Serializer[Any]):
    request_uuid = serializers.UUIDField()
    timestamp = serializers.DateTimeField()


class ExclusionDetailSerializer(ExclusionSerializer):
    breaches = BreachSerializer(many=True, read_only=True, help_text="The latest requests sent despite it.")
    breaches_hidden = serializers.BooleanField(
        read_only=True, help_text="A site's proof is missing, so `breaches` leaves out any on that site."
    )


class BlockScopeSerializer(ScopeSerializer):
    type = fields.ChoiceField([*(scope_type.value for scope_type in ScopeType), PAUSE])


class BlockReasonSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, help_text="Only staff can read it.")


class NewBlockSerializer(BlockReasonSerializer):
    origin = OriginField(default=None, allow_null=True, help_text="Not for a pause.")
    scope = BlockScopeSerializer()
    crawler_class = serializers.CharField(default=ALL_CLASSES, max_length=50)
    report_uuid = fields.UUIDField(
        default=None, allow_null=True, help_text="The case whose page lists the block."
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (attrs["origin"] is None) != (attrs["scope"]["type"] == PAUSE):
            raise serializers.ValidationError(
                {"origin": "A pause takes no origin. Any other block needs one."}
            )
        return attrs


class BlockQuerySerializer(ExclusionQuerySerializer):
    report_uuid = fields.UUIDField(required=False)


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
    lift_reason = fields.TextOrNullField()
    lifted_by = serializers.EmailField(source="lifted_by.email", allow_null=True)
    lifted_at = serializers.DateTimeField(source="policy.active_until", allow_null=True)

    def get_origin(self, block: Block) -> str | None:
        return None if block.policy.is_pause else block.policy.origin

    @extend_schema_field(BlockScopeSerializer)
    def get_scope(self, block: Block) -> dict[str, str]:
        policy = block.policy
        has_path = policy.scope_type == ScopeType.PATH_PREFIX
        return {"type": policy.scope_type} | ({"path": policy.display_path or "/"} if has_path else {})


class ReleaseQuerySerializer(serializers.Serializer[None]):
    unshipped_since = fields.DateTimeField(
        required=False, help_text="The oldest record left in the spool, if any."
    )
