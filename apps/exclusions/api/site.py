"""The site API's endpoints for exclusions."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import page_serializer, paginate
from apps.core.http.urls import absolute_url
from apps.exclusions import access, actions
from apps.exclusions.api.serializers import (
    BreachSerializer,
    ExclusionDetailSerializer,
    ExclusionQuerySerializer,
    ExclusionSerializer,
    ExtensionSerializer,
    NewExclusionSerializer,
    ReplacementSerializer,
)
from apps.exclusions.models import Policy
from apps.tenants.api.base import SiteEndpoint
from ucap.scopes import Scope


class BaseExclusionEndpoint(SiteEndpoint):
    def get_serializer_context(self) -> dict[str, Any]:
        return {"tenant_id": self.caller.tenant_id, "not_covered": access.list_uncovered_classes()}

    def build_response(self, policy: Policy, status: int) -> Response:
        """Return the exclusion with its URL in the Location header."""
        location = absolute_url("site_api:exclusion", policy.uuid)
        return Response(
            ExclusionSerializer(policy, context=self.get_serializer_context()).data,
            status,
            headers={"Location": location},
        )


class ExclusionListEndpoint(BaseExclusionEndpoint):
    @extend_schema(parameters=[ExclusionQuerySerializer], responses=page_serializer(ExclusionSerializer))
    def get(self, request: Request) -> Response:
        """List the exclusions and limits that apply to your sites, newest first. Needs `exclusions:read`."""
        query = self.get_validated_data(ExclusionQuerySerializer)
        policies = access.visible_policies(self.caller).prefetch_related("replaced_by")
        if status := query.pop("status", None):
            policies = access.filter_by_status(policies, [status])
        return paginate(request, policies, query, ExclusionSerializer, **self.get_serializer_context())

    @extend_schema(request=NewExclusionSerializer, responses={201: ExclusionSerializer})
    def post(self, request: Request) -> Response:
        """Ask this operator to stop crawling, or to slow down. It binds nobody else, so keep robots.txt.

        Needs `exclusions:write`.
        """
        data = self.get_validated_data(NewExclusionSerializer)
        duration, expires_at = data["duration"]
        policy = actions.create_policy(
            self.caller,
            Scope.parse(origin=data["origin"].origin, **data["scope"]),
            requested_path=data["scope"].get("path") or data["scope"].get("pattern", ""),
            requests_per_minute=data["requests_per_minute"],
            crawler_class=data["crawler_class"].lower(),
            duration=duration,
            expires_at=expires_at,
            reason=data["reason"],
            related_request_uuid=data["related_request_uuid"],
        )
        return self.build_response(policy, 201)


class ExclusionDetailEndpoint(BaseExclusionEndpoint):
    @extend_schema(responses=ExclusionDetailSerializer)
    def get(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Show an exclusion or a limit.

        Once it is `active`, covered crawlers start no request in its scope, or keep to its rate.
        Needs `exclusions:read`.
        """
        policy = access.get_policy(self.caller, exclusion_uuid)
        breaches = BreachSerializer(access.visible_breaches(self.caller, policy), many=True)
        hidden = bool(access.list_claims_hiding_breaches(self.caller, [policy]))
        shown = ExclusionSerializer(policy, context=self.get_serializer_context()).data
        return Response({**shown, "breaches": breaches.data, "breaches_hidden": hidden})

    @extend_schema(responses={202: ExclusionSerializer})
    def delete(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Revoke an exclusion or a limit. You must own its whole scope. Needs `exclusions:write`."""
        policy = access.get_policy(self.caller, exclusion_uuid)
        actions.revoke_policy(self.caller, policy)
        return self.build_response(policy, 202)


class ExclusionExtendEndpoint(BaseExclusionEndpoint):
    @extend_schema(request=ExtensionSerializer, responses=ExclusionSerializer)
    def post(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Make an exclusion last longer or cover more, with no gap. Needs `exclusions:write`.

        The answer is the same exclusion if only its end has moved. Otherwise it is the wider one, and this
        one stays in force beside it.
        """
        policy = access.get_policy(self.caller, exclusion_uuid)
        data = self.get_validated_data(ExtensionSerializer)
        origin = data["origin"].origin if "origin" in data else policy.origin
        extended = actions.extend_policy(
            self.caller,
            policy,
            scope=Scope.parse(origin=origin, **data["scope"]) if "scope" in data else None,
            crawler_class=data.get("crawler_class"),
            duration=data.get("duration"),
        )
        return self.build_response(extended, 200)


class ExclusionReplaceEndpoint(BaseExclusionEndpoint):
    @extend_schema(request=ReplacementSerializer, responses=ExclusionSerializer)
    def post(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Change a limit's rate, or go between slowing and stopping, with no gap. Needs `exclusions:write`.

        The answer is the one that takes over. This one stays in force until that is `active`, and then ends.
        """
        policy = access.get_policy(self.caller, exclusion_uuid)
        rate = self.get_validated_data(ReplacementSerializer)["requests_per_minute"]
        return self.build_response(actions.replace_policy(self.caller, policy, rate), 200)
