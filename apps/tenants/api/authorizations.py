import re
from typing import Any
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core import fields
from apps.core.background import enqueue
from apps.core.endpoint import Endpoint
from apps.core.problems import Forbidden
from apps.core.rate_limits import HOUR, MINUTE, Limit
from apps.tenants import sites, tasks
from apps.tenants.access import EnrollmentEndpoint, SiteAuthentication, SiteCaller
from apps.tenants.actions import enrollment, tokens
from apps.tenants.api.tokens import IssuedTokenSerializer, issued_response, permissions_field
from apps.tenants.fields import Origin
from apps.tenants.models import Authorization, AuthorizationStatus, Method, Permission
from apps.tenants.proofs import txt_record
from ucap.urls import MAX_HOST_LENGTH, Target

# The last label starts with a letter, which rules out IP addresses.
_DNS_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)+[a-z][a-z0-9-]{0,62}")


class NewAuthorizationSerializer(serializers.Serializer[None]):
    origin = Origin(https_only=True)
    contact_email = serializers.EmailField(max_length=254)
    method = fields.Choice(Method.values, default=Method.DNS.value)
    scope = fields.Choice(["origin"], default="origin")

    def validate_origin(self, target: Target) -> Target:
        if not _DNS_NAME.fullmatch(target.host) or len(txt_record.record_name(target.host)) > MAX_HOST_LENGTH:
            raise serializers.ValidationError("Give a public DNS name, such as example.org, not an address.")
        return target


class ChallengeSerializer(serializers.Serializer[None]):
    name = serializers.CharField(help_text="The name of the TXT record.")
    value = serializers.CharField()


class AuthorizationSerializer(serializers.Serializer[Authorization]):
    authorization_uuid = serializers.UUIDField(source="uuid")
    origin = serializers.CharField()
    scope = serializers.CharField()
    method = serializers.CharField()
    status = serializers.ChoiceField(AuthorizationStatus.choices)
    expires_at = serializers.DateTimeField()
    challenge = serializers.SerializerMethodField()
    last_error = serializers.SerializerMethodField()
    last_error_code = serializers.SerializerMethodField()

    @extend_schema_field(ChallengeSerializer)
    def get_challenge(self, authorization: Authorization) -> dict[str, str]:
        name = txt_record.record_name(sites.host_of(authorization.site))
        return {"name": name, "value": authorization.challenge_value}

    def get_last_error(self, authorization: Authorization) -> str | None:
        return authorization.last_error or None

    def get_last_error_code(self, authorization: Authorization) -> str | None:
        return authorization.last_error_code or None


class StartedAuthorizationSerializer(AuthorizationSerializer):
    enrollment_secret = serializers.CharField(read_only=True)


class FirstTokenSerializer(serializers.Serializer[None]):
    permissions = permissions_field()


class AuthorizationList(Endpoint):
    authentication_classes = [SiteAuthentication]
    allows_anonymous = True

    # By address or tenant and never by origin, so that strangers cannot use up the real owner's.
    @property
    def rate_limit(self) -> Limit:  # type: ignore[override]
        if isinstance(self.caller, SiteCaller):
            return Limit("enrollment", 1000, HOUR)
        return Limit("anonymous-enrollment", 60, HOUR)

    @extend_schema(request=NewAuthorizationSerializer, responses={201: StartedAuthorizationSerializer})
    def post(self, request: Request) -> Response:
        """Start to enroll a site. With an `origins:write` token, the site joins that token's tenant."""
        token = None
        if isinstance(self.caller, SiteCaller):
            self.caller.require_permission(Permission.WRITE_ORIGINS)
            token = self.caller.token
        wanted = self.validated(NewAuthorizationSerializer)
        site = sites.origin_key(wanted["origin"].origin)
        if isinstance(self.caller, SiteCaller) and site not in self.caller.parts_of(site):
            raise Forbidden("This token is limited to other origins.", code="origin_not_covered")
        authorization, secret = enrollment.start_authorization(
            self.caller.actor, site, wanted["method"], wanted["contact_email"], token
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


class FirstToken(EnrollmentEndpoint):
    @extend_schema(request=FirstTokenSerializer, responses={201: IssuedTokenSerializer})
    def post(self, request: Request, authorization_uuid: UUID) -> Response:
        """Collect the one token of a valid authorization."""
        authorization = self.caller.authorization(authorization_uuid)
        permissions = self.validated(FirstTokenSerializer).get("permissions")
        return issued_response(*tokens.issue_first_token(self.caller.actor, authorization, permissions))


def _respond(authorization: Authorization, status: int, **more: Any) -> Response:
    location = f"{settings.UCAP_BASE_URL}/ucap/v1/authorizations/{authorization.uuid}"
    return Response(
        {**AuthorizationSerializer(authorization).data, **more}, status, headers={"Location": location}
    )
