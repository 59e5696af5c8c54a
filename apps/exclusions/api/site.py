from typing import Any
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import page_serializer, paginate
from apps.exclusions import access, actions
from apps.exclusions.api.serializers import (
    BreachSerializer,
    ExclusionDetailSerializer,
    ExclusionQuerySerializer,
    ExclusionSerializer,
    NewExclusionSerializer,
)
from apps.exclusions.models import Policy
from apps.tenants.api.base import SiteEndpoint
from ucap.scopes import Scope


class BaseExclusionEndpoint(SiteEndpoint):
    def context(self) -> dict[str, Any]:
        return {"tenant_id": self.caller.tenant_id, "not_covered": access.list_uncovered_classes()}

    def respond(self, policy: Policy, status: int) -> Response:
        location = f"{settings.SITE_API_URL}/exclusions/{policy.uuid}"
        return Response(
            ExclusionSerializer(policy, context=self.context()).data, status, headers={"Location": location}
        )


class ExclusionListEndpoint(BaseExclusionEndpoint):
    @extend_schema(parameters=[ExclusionQuerySerializer], responses=page_serializer(ExclusionSerializer))
    def get(self, request: Request) -> Response:
        """List the exclusions that apply to your sites, newest first. Needs `exclusions:read`."""
        query = self.get_validated_data(ExclusionQuerySerializer)
        policies = access.visible_policies(self.caller)
        if status := query.pop("status", None):
            policies = access.filter_by_status(policies, [status])
        return paginate(request, policies, query, ExclusionSerializer, **self.context())

    @extend_schema(request=NewExclusionSerializer, responses={201: ExclusionSerializer})
    def post(self, request: Request) -> Response:
        """Ask this operator to stop crawling. It does not stop other crawlers, or replace robots.txt.

        Needs `exclusions:write`.
        """
        wanted = self.get_validated_data(NewExclusionSerializer)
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


class ExclusionDetailEndpoint(BaseExclusionEndpoint):
    @extend_schema(responses=ExclusionDetailSerializer)
    def get(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Show an exclusion. Once it is `active`, no covered crawler starts a request within its scope.

        Needs `exclusions:read`.
        """
        policy = access.get_policy(self.caller, exclusion_uuid)
        breaches = BreachSerializer(access.visible_breaches(self.caller, policy), many=True)
        hidden = bool(access.list_claims_hiding_breaches(self.caller, [policy]))
        shown = ExclusionSerializer(policy, context=self.context()).data
        return Response({**shown, "breaches": breaches.data, "breaches_hidden": hidden})

    @extend_schema(responses={202: ExclusionSerializer})
    def delete(self, request: Request, exclusion_uuid: UUID) -> Response:
        """Revoke an exclusion. You must own its whole scope. Needs `exclusions:write`."""
        policy = access.get_policy(self.caller, exclusion_uuid)
        actions.revoke_policy(self.caller, policy)
        return self.respond(policy, 202)
