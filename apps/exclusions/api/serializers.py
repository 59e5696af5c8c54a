"""The serializers of exclusions, blocks and leases."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.durations import Duration, parse_duration
from apps.exclusions.models import (
    INDEFINITE,
    JOB,
    MAX_REASON_LENGTH,
    MAX_REQUESTS_PER_MINUTE,
    PAUSE,
    Block,
    EndReason,
    Policy,
    Status,
)
from apps.exclusions.record_matching import BreachCheck, get_breach_check
from apps.tenants import sites
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.patterns import MAX_PATTERN_LENGTH, has_wildcards, normalise_pattern
from ucap.scopes import ScopeType
from ucap.urls import InvalidURL
from ucap.wire import MAX_JOB_LENGTH, Action

# The member that each type of scope has besides its type.
SCOPE_MEMBERS = {ScopeType.PATH_PREFIX.value: "path", ScopeType.PATTERN.value: "pattern", JOB: "job"}


class PatternField(serializers.CharField):
    """A pattern with robots.txt's `*` and `$`. Gives it as it was spelled."""

    def to_internal_value(self, data: Any) -> str:
        pattern = super().to_internal_value(data)
        try:
            normalise_pattern(pattern)
        except InvalidURL as error:
            raise serializers.ValidationError(str(error)) from None
        return pattern


class ScopePathField(PathPrefixField):
    def to_internal_value(self, data: Any) -> str:
        if isinstance(data, str) and ("?" in data or has_wildcards(data.strip())):
            raise serializers.ValidationError('A path has no wildcards or query. Use the "pattern" scope.')
        return super().to_internal_value(data)


class ScopeSerializer(serializers.Serializer[None]):
    type = fields.ChoiceField([scope_type.value for scope_type in ScopeType])
    path = ScopePathField(required=False)
    pattern = PatternField(
        required=False,
        max_length=MAX_PATTERN_LENGTH,
        help_text="robots.txt's `*` and `$`, over path and query.",
    )

    def validate(self, attrs: dict[str, str]) -> dict[str, str]:
        for scope_type, name in SCOPE_MEMBERS.items():
            if (name in attrs) != (attrs["type"] == scope_type):
                raise serializers.ValidationError(
                    {name: f"A {scope_type} scope needs a {name}, and no other takes one."}
                )
        return attrs


class ActionSerializer(serializers.Serializer[None]):
    """Whether to stop or to slow down. It validates to a `requests_per_minute`, which is 0 to stop."""

    action = fields.ChoiceField([action.value for action in Action], default=Action.DENY.value)
    requests_per_minute = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=1,
        max_value=MAX_REQUESTS_PER_MINUTE,
        help_text="For `limit`. All requests in the scope, from all the crawlers named, count together.",
    )

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        rate = attrs["requests_per_minute"]
        if (rate is not None) != (attrs["action"] == Action.LIMIT):
            raise serializers.ValidationError(
                {"requests_per_minute": 'The action "limit" needs this, and "deny" does not take it.'}
            )
        return attrs | {"requests_per_minute": rate or 0}


class ReplacementSerializer(ActionSerializer):
    action = fields.ChoiceField([action.value for action in Action])


class NewExclusionSerializer(ActionSerializer):
    origin = OriginField()
    scope = ScopeSerializer()
    crawler_class = serializers.CharField(default=ALL_CLASSES, max_length=50)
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


class RateField(serializers.IntegerField):
    """A limit's rate, and null for any other policy."""

    def to_representation(self, value: int) -> Any:
        return value or None


class ExclusionSerializer(serializers.Serializer[Policy]):
    exclusion_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.SerializerMethodField()
    scope = serializers.SerializerMethodField()
    action = serializers.ChoiceField([action.value for action in Action])
    requests_per_minute = RateField(allow_null=True)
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
    replaced_by = serializers.UUIDField(
        source="replaced_by.uuid", allow_null=True, help_text="The one that takes over from it, once active."
    )
    breach_check = serializers.SerializerMethodField(
        help_text="Records have no query values, so they may show only some of a pattern's breaches, or none."
    )
    rejection_reason = fields.TextOrNullField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    not_covered = serializers.SerializerMethodField(help_text="Crawler classes that it does not bind.")
    reason = serializers.SerializerMethodField()
    related_request_uuid = serializers.SerializerMethodField()

    def get_origin(self, policy: Policy) -> str:
        return sites.origin_of(policy.site)

    @extend_schema_field(ScopeSerializer)
    def get_scope(self, policy: Policy) -> dict[str, str]:
        return _format_scope(policy, policy.requested_path)

    @extend_schema_field(serializers.ChoiceField([check.value for check in BreachCheck]))
    def get_breach_check(self, policy: Policy) -> str:
        return get_breach_check(policy).value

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
    type = fields.ChoiceField([*(scope_type.value for scope_type in ScopeType), JOB, PAUSE])
    job = serializers.CharField(required=False, max_length=MAX_JOB_LENGTH, trim_whitespace=False)


class BlockReasonSerializer(serializers.Serializer[None]):
    reason = serializers.CharField(max_length=MAX_REASON_LENGTH, help_text="Only staff can read it.")


class NewBlockSerializer(BlockReasonSerializer, ActionSerializer):
    origin = OriginField(default=None, allow_null=True, help_text="Not for a job or a pause.")
    scope = BlockScopeSerializer()
    crawler_class = serializers.CharField(default=ALL_CLASSES, max_length=50)
    report_uuid = fields.UUIDField(
        default=None, allow_null=True, help_text="The case whose page lists the block."
    )
    incident_uuid = fields.UUIDField(default=None, allow_null=True, help_text="Likewise, the incident.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if (attrs["origin"] is None) != (attrs["scope"]["type"] in (JOB, PAUSE)):
            raise serializers.ValidationError(
                {"origin": "A pause or a job takes no origin. Any other block needs one."}
            )
        if attrs["origin"] is None and attrs["action"] == Action.LIMIT:
            raise serializers.ValidationError({"action": "A limit is for a site, not a job or a pause."})
        return super().validate(attrs)


class BlockQuerySerializer(ExclusionQuerySerializer):
    report_uuid = fields.UUIDField(required=False)
    incident_uuid = fields.UUIDField(required=False)


class BlockSerializer(serializers.Serializer[Block]):
    block_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.SerializerMethodField()
    scope = serializers.SerializerMethodField()
    action = serializers.ChoiceField([action.value for action in Action], source="policy.action")
    requests_per_minute = RateField(source="policy.requests_per_minute", allow_null=True)
    crawler_class = serializers.CharField(source="policy.crawler_class")
    status = serializers.ChoiceField(Status.choices)
    report_uuid = serializers.UUIDField(source="case_uuid", allow_null=True)
    incident_uuid = serializers.UUIDField(allow_null=True)
    reason = serializers.CharField()
    created_by = serializers.EmailField(source="created_by.email", allow_null=True)
    created_at = serializers.DateTimeField()
    lift_reason = fields.TextOrNullField()
    lifted_by = serializers.EmailField(source="lifted_by.email", allow_null=True)
    lifted_at = serializers.DateTimeField(source="policy.active_until", allow_null=True)

    def get_origin(self, block: Block) -> str | None:
        return block.policy.origin if block.policy.site else None

    @extend_schema_field(BlockScopeSerializer)
    def get_scope(self, block: Block) -> dict[str, str]:
        return _format_scope(block.policy, block.policy.job or block.policy.display_path)


class ReleaseQuerySerializer(serializers.Serializer[None]):
    unshipped_since = fields.DateTimeField(
        required=False, help_text="The oldest record left in the spool, if any."
    )


def _format_scope(policy: Policy, value: str) -> dict[str, str]:
    name = SCOPE_MEMBERS.get(policy.scope_type)
    return {"type": policy.scope_type} | ({name: value or "/"} if name else {})
