"""Endpoints that enroll a site: start an authorization, verify it, and collect its token."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.base import Endpoint
from apps.core.http.errors import problem_response
from apps.core.http.urls import absolute_url
from apps.core.jobs.scheduling import enqueue
from apps.core.problems import Problem
from apps.core.rate_limits import HOUR, MINUTE, Limit
from apps.tenants import actions, tasks
from apps.tenants.access import SiteCaller
from apps.tenants.api.base import EnrollmentEndpoint, SiteEndpoint
from apps.tenants.api.serializers.authorizations import (
    AuthorizationSerializer,
    CodeSerializer,
    NewAuthorizationSerializer,
    StartedAuthorizationSerializer,
)
from apps.tenants.api.serializers.tokens import IssuedTokenSerializer, TokenSpecSerializer
from apps.tenants.api.site.tokens import issued_response
from apps.tenants.authentication import SiteAuthentication
from apps.tenants.models import Authorization


class AuthorizationListEndpoint(Endpoint):
    authentication_classes = [SiteAuthentication]
    allows_anonymous = True

    # By address or tenant and never by origin, so that strangers cannot use up the real owner's.
    @property
    def rate_limit(self) -> Limit:  # type: ignore[override]
        if isinstance(self.caller, SiteCaller):
            return SiteEndpoint.rate_limit
        return Limit("anonymous-enrollment", 60, HOUR)

    @extend_schema(request=NewAuthorizationSerializer, responses={201: StartedAuthorizationSerializer})
    def post(self, request: Request) -> Response:
        """Start to enroll a site. With an `origins:write` token, the site joins that token's tenant."""
        wanted = self.get_validated_data(NewAuthorizationSerializer)
        authorization, secret = actions.start_authorization(
            self.caller, wanted["site"], wanted["method"], wanted["contact_email"]
        )
        return _respond(authorization, 201, enrollment_secret=secret)


class AuthorizationDetailEndpoint(EnrollmentEndpoint):
    @extend_schema(responses=AuthorizationSerializer)
    def get(self, request: Request, authorization_uuid: UUID) -> Response:
        """Show whether the proof has passed and, if not, why."""
        return Response(AuthorizationSerializer(self.caller.get_authorization(authorization_uuid)).data)


class AuthorizationVerifyEndpoint(EnrollmentEndpoint):
    # Each call sends queries to someone else's servers.
    rate_limit = Limit("verification", 30, MINUTE)

    @extend_schema(request=None, responses={202: AuthorizationSerializer})
    def post(self, request: Request, authorization_uuid: UUID) -> Response:
        """Look for the proof in the background, and keep looking until the challenge expires."""
        authorization = self.caller.get_authorization(authorization_uuid)
        actions.request_authorization_check(authorization)
        enqueue(tasks.check_authorization, str(authorization.uuid))
        return _respond(authorization, 202)


class AuthorizationConfirmEndpoint(EnrollmentEndpoint):
    @extend_schema(request=CodeSerializer, responses=AuthorizationSerializer)
    def post(self, request: Request, authorization_uuid: UUID) -> HttpResponse:
        """Confirm the contact's mailbox, with the code that was mailed to it."""
        authorization = self.caller.get_authorization(authorization_uuid)
        if not actions.confirm_mailbox(
            self.caller.actor, authorization, self.get_validated_data(CodeSerializer)["code"]
        ):
            left = actions.MAX_WRONG_CODES - authorization.wrong_codes
            # This is returned, because raising it would roll back the count of wrong codes.
            return problem_response(Problem(f"That is not the code. Tries left: {left}.", code="wrong_code"))
        enqueue(tasks.check_authorization, str(authorization.uuid))
        return _respond(authorization, 200)


class AuthorizationTokenEndpoint(EnrollmentEndpoint):
    @extend_schema(request=TokenSpecSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, authorization_uuid: UUID) -> Response:
        """Collect the one token of a valid authorization."""
        authorization = self.caller.get_authorization(authorization_uuid)
        spec = actions.TokenSpec(**self.get_validated_data(TokenSpecSerializer))
        return issued_response(*actions.issue_first_token(self.caller.actor, authorization, spec))


def _respond(authorization: Authorization, status: int, **more: Any) -> Response:
    location = absolute_url("site_api:authorization", authorization.uuid)
    return Response(
        {**AuthorizationSerializer(authorization).data, **more}, status, headers={"Location": location}
    )
