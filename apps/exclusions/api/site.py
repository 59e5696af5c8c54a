from typing import Any
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import fields
from apps.core.api.pagination import PageQuery, page_of, paginate
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions import access, actions
from apps.exclusions.durations import Duration, read_duration
from apps.exclusions.models import INDEFINITE, MAX_REASON_LENGTH, EndReason, Policy, Status
from apps.tenants import sites
from apps.tenants.api.base import SiteEndpoint
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.scopes import Scope, ScopeType


class ScopeSerializer(serializers.Serializer[None]):
    type = fields.Choice([scope_type.value for scope_type in ScopeType])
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
    action = fields.Choice(["deny"], default="deny")
    duration = serializers.CharField(
        default=INDEFINITE, max_length=40, help_text="`indefinite`, or ISO 8601."
    )
    reason = serializers.CharField(default="", allow_blank=True, max_length=MAX_REASON_LENGTH)
    related_request_uuid = fields.Id(
        default=None, allow_null=True, help_text="Only a reference: it grants nothing."
    )

    def validate_duration(self, text: str) -> Duration:
        return read_duration(text)


class ExclusionQuery(PageQuery):
    status = fields.Choice(Status.values, required=False)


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
    rejection_reason = fields.TextOrNull()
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


class ExclusionEndpoint(SiteEndpoint):
    def context(self) -> dict[str, Any]:
        return {"tenant_id": self.caller.tenant_id, "not_covered": actions.not_covered()}

    def respond(self, policy: Policy, status: int) -> Response:
        location = f"{settings.SITE_API_URL}/exclusions/{policy.uuid}"
        return Response(
            ExclusionSerializer(policy, context=self.context()).data, status, headers={"Location": location}
        )


class ExclusionList(ExclusionEndpoint):
    @extend_schema(parameters=[ExclusionQuery], responses=page_of(ExclusionSerializer))
    def get(self, request: Request) -> Response:
        """List the exclusions that apply to your sites, newest first. Needs `exclusions:read`."""
        query = self.validated(ExclusionQuery)
        policies = access.visible_policies(self.caller)
        if status := query.pop("status", None):
            policies = access.in_status(policies, [status])
        return paginate(request, policies, query, ExclusionSerializer, **self.context())

    @extend_schema(request=NewExclusionSerializer, responses={201: ExclusionSerializer})
    def post(self, request: Request) -> Response:
        """Ask this operator to stop crawling. It does not stop other crawlers, or replace robots.txt.

        Needs `exclusions:write`.
        """
        wanted = self.validated(NewExclusionSerializer)
        duration, expires_at = wanted["duration"]
        policy = actions.create_policy(
            self.caller,
            Scope.parse(origin=wanted["origin"].origin, **wanted["scope"]),
            requested_path=wanted["scope"].get("path", ""),
            crawler_class=wanted["crawler_class"].lower(),
            duration=duration,
            expires_at=expires_at,
            reason=wanted["reason"],
            related_request_uuid=wanted["related_request_uuid"],
        )
        return self.respond(policy, 201)


class ExclusionDetail(ExclusionEndpoint):
    @extend_schema(responses=ExclusionDetailSerializer)
    def get(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Show an exclusion. Once it is `active`, no covered crawler starts a request within its scope.

        Needs `exclusions:read`.
        """
        policy = access.access_policy(self.caller, exclusion_uuid)
        breaches = BreachSerializer(access.visible_breaches(self.caller, policy), many=True)
        hidden = bool(access.claims_hiding_breaches(self.caller, [policy]))
        shown = ExclusionSerializer(policy, context=self.context()).data
        return Response({**shown, "breaches": breaches.data, "breaches_hidden": hidden})

    @extend_schema(responses={202: ExclusionSerializer})
    def delete(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Revoke an exclusion. You must own its whole scope. Needs `exclusions:write`."""
        policy = access.access_policy(self.caller, exclusion_uuid)
        actions.revoke_policy(self.caller, policy)
        return self.respond(policy, 202)
