from typing import Any
from uuid import UUID

from django.conf import settings
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api import fields
from apps.core.api.endpoint import Endpoint
from apps.core.http.errors import problem_response
from apps.core.jobs.scheduling import enqueue
from apps.core.problems import Problem
from apps.core.rate_limits import HOUR, MINUTE, Limit
from apps.tenants import overlaps, sites, tasks
from apps.tenants.access import SiteCaller
from apps.tenants.actions import enrollment, mailboxes, tokens
from apps.tenants.api.site.challenges import ChallengedSerializer
from apps.tenants.api.site.origins import HeldSiteSerializer
from apps.tenants.api.site.tokens import IssuedTokenSerializer, TokenWishSerializer, issued_response
from apps.tenants.authentication import EnrollmentEndpoint, SiteAuthentication, SiteEndpoint
from apps.tenants.fields import Origin, is_provable
from apps.tenants.models import Authorization, AuthorizationStatus, DisputeStatus, Method
from ucap.urls import Target


class NewAuthorizationSerializer(serializers.Serializer[None]):
    origin = Origin(https_only=True)
    contact_email = fields.Email(
        default="", help_text="Needed without a token. With one, the tenant's contact serves."
    )
    method = fields.Choice(Method.values, default=Method.DNS.value)
    scope = fields.Choice(["origin", "domain"], default="origin")

    def validate_origin(self, target: Target) -> Target:
        if not is_provable(target.host):
            raise serializers.ValidationError("Give a public DNS name, such as example.org, not an address.")
        return target

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        target = attrs["origin"]
        whole_domain = attrs["scope"] == "domain"
        return {
            **attrs,
            "site": sites.domain_key(target.host) if whole_domain else sites.origin_key(target.origin),
        }


class ChallengersDisputeSerializer(serializers.Serializer[Any]):
    status = serializers.ChoiceField(DisputeStatus.choices)
    deadline = serializers.DateTimeField()
    message = serializers.CharField(allow_blank=True)


class AuthorizationSerializer(ChallengedSerializer):
    authorization_uuid = serializers.UUIDField(source="uuid")
    status = serializers.ChoiceField(AuthorizationStatus.choices)
    expires_at = serializers.DateTimeField()
    contact_email = serializers.EmailField()
    mailbox_confirmed = serializers.BooleanField()
    dispute = serializers.SerializerMethodField()
    held_by_others = serializers.SerializerMethodField(help_text="What a valid domain claim leaves out.")

    @extend_schema_field(HeldSiteSerializer(many=True))
    def get_held_by_others(self, authorization: Authorization) -> object:
        # Its secret lasts longer than the right to learn anything new with it.
        claim = None if authorization.is_spent else authorization.claim
        return HeldSiteSerializer(overlaps.left_to_others(claim) if claim else [], many=True).data

    @extend_schema_field(ChallengersDisputeSerializer(allow_null=True))
    def get_dispute(self, authorization: Authorization) -> object:
        latest = authorization.disputes.order_by("created_at").last()
        return latest and ChallengersDisputeSerializer(latest).data


class StartedAuthorizationSerializer(AuthorizationSerializer):
    enrollment_secret = serializers.CharField(read_only=True)


class CodeSerializer(serializers.Serializer[None]):
    code = serializers.CharField(max_length=40)


class AuthorizationList(Endpoint):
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
        wanted = self.validated(NewAuthorizationSerializer)
        authorization, secret = enrollment.start_authorization(
            self.caller, wanted["site"], wanted["method"], wanted["contact_email"]
        )
        return _respond(authorization, 201, enrollment_secret=secret)


class AuthorizationDetail(EnrollmentEndpoint):
    @extend_schema(responses=AuthorizationSerializer)
    def get(self, request: Request, authorization_uuid: UUID) -> Response:
        """Show whether the proof has passed and, if not, why."""
        return Response(AuthorizationSerializer(self.caller.authorization(authorization_uuid)).data)


class Verification(EnrollmentEndpoint):
    # Each call sends queries to someone else's servers.
    rate_limit = Limit("verification", 30, MINUTE)

    @extend_schema(request=None, responses={202: AuthorizationSerializer})
    def post(self, request: Request, authorization_uuid: UUID) -> Response:
        """Look for the proof in the background, and keep looking until the challenge expires."""
        authorization = self.caller.authorization(authorization_uuid)
        enrollment.request_check(authorization)
        enqueue(tasks.check_authorization, str(authorization.uuid))
        return _respond(authorization, 202)


class Confirmation(EnrollmentEndpoint):
    @extend_schema(request=CodeSerializer, responses=AuthorizationSerializer)
    def post(self, request: Request, authorization_uuid: UUID) -> HttpResponse:
        """Confirm the contact's mailbox, with the code that was mailed to it."""
        authorization = self.caller.authorization(authorization_uuid)
        if not mailboxes.confirm(self.caller.actor, authorization, self.validated(CodeSerializer)["code"]):
            left = mailboxes.MAX_WRONG_CODES - authorization.wrong_codes
            # Returned, since raising it would take back the count of wrong codes.
            return problem_response(Problem(f"That is not the code. Tries left: {left}.", code="wrong_code"))
        enqueue(tasks.check_authorization, str(authorization.uuid))
        return _respond(authorization, 200)


class FirstToken(EnrollmentEndpoint):
    @extend_schema(request=TokenWishSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, authorization_uuid: UUID) -> Response:
        """Collect the one token of a valid authorization."""
        authorization = self.caller.authorization(authorization_uuid)
        wish = tokens.Wish(**self.validated(TokenWishSerializer))
        return issued_response(*tokens.issue_first_token(self.caller.actor, authorization, wish))


def _respond(authorization: Authorization, status: int, **more: Any) -> Response:
    location = f"{settings.SITE_API_URL}/authorizations/{authorization.uuid}"
    return Response(
        {**AuthorizationSerializer(authorization).data, **more}, status, headers={"Location": location}
    )
