"""Single sign-on for staff, through allauth's OpenID Connect client. It never makes an account."""

import logging
import ssl
from typing import Any

import requests
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.http import HttpRequest
from requests.adapters import HTTPAdapter

from apps.accounts import mailbox_trust
from apps.accounts.access import StaffPermission, staff_with
from apps.accounts.models import User
from apps.accounts.sign_in import sign_in
from apps.core import audit
from apps.core.audit import Event
from apps.core.callers import anonymous
from apps.core.emails import canonical_email
from apps.core.problems import Forbidden, NotFound

PROVIDER_ID = "staff"

logger = logging.getLogger(__name__)


class Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_provider(self) -> "Provider":
        return Provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return f"{settings.UCAP_BASE_URL}/account/sso/callback"


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Client

    def __init__(self, request: HttpRequest) -> None:
        if not settings.UCAP_OIDC_ISSUER:
            raise NotFound
        app = SocialApp(
            provider=self.id,
            provider_id=PROVIDER_ID,
            client_id=settings.UCAP_OIDC_CLIENT_ID,
            secret=settings.UCAP_OIDC_CLIENT_SECRET,
            settings={
                "server_url": settings.UCAP_OIDC_ISSUER,
                "scope": ["openid", "email"],
                "oauth_pkce_enabled": True,
            },
        )
        super().__init__(request, app=app)


class Adapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Always answers, so allauth never goes on to sign anyone up or to connect accounts."""
        token, profile = (sociallogin.account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
        identity = f"{token.get('iss')} {token.get('sub')}"
        agreed = token.get("sub") and token["sub"] == profile.get("sub")
        user = _member_of_staff(identity, profile if "email" in profile else token) if agreed else None
        if user is None:
            audit.record(anonymous(request).actor, Event.ACCOUNT_SIGN_IN_FAILED, identity, method="oidc")
            raise Forbidden(
                "Single sign-on is only for staff, with the identity that they first used here and an "
                "address that the provider has verified. Ask an administrator to add you."
            )
        next_path = sociallogin.get_redirect_url(request)
        raise ImmediateHttpResponse(sign_in(request, user, next_path, method="oidc", oidc_identity=identity))

    def on_authentication_error(
        self, request: HttpRequest, provider: Provider, exception: Exception | None = None, **context: Any
    ) -> None:
        if exception:
            logger.warning("Single sign-on failed: %r", exception)
        raise Forbidden("Single sign-on was cancelled, took too long or failed. Start again from Sign in.")

    def get_requests_session(self) -> requests.Session:
        session: requests.Session = super().get_requests_session()
        if settings.UCAP_CA_BUNDLE:
            session.mount("https://", _WithOperatorRoots())
        return session


class _WithOperatorRoots(HTTPAdapter):
    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        # requests adds the public roots to this.
        context = ssl.create_default_context(cafile=settings.UCAP_CA_BUNDLE)
        super().init_poolmanager(*args, **kwargs, ssl_context=context)


def _member_of_staff(identity: str, claims: dict[str, Any]) -> User | None:
    staff = staff_with(StaffPermission.READ)
    if bound := staff.filter(oidc_identity=identity).first():
        return bound
    if claims.get("email_verified") not in (True, "true"):
        return None
    try:
        user = staff.filter(email=canonical_email(str(claims.get("email"))), oidc_identity="").first()
    except ValueError:
        return None
    # A verified address shows no more than that someone reads the mailbox.
    return user if user and mailbox_trust.may_recover(user) else None
