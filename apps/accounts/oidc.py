"""Single sign-on for staff, through allauth's OpenID Connect client. It never creates an account."""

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
from django.http import HttpRequest, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone
from requests.adapters import HTTPAdapter

from apps.accounts import mailbox_trust
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.accounts.sign_in import sign_in
from apps.core import audit
from apps.core.audit import Event
from apps.core.callers import anonymous_caller
from apps.core.http.urls import absolute_url
from apps.core.mail.addresses import canonical_email
from apps.core.problems import Forbidden, NotFound

PROVIDER_ID = "staff"
# Session keys for a first sign-on that needs a mailed code, because the provider did not verify the address.
UNVERIFIED, UNVERIFIED_AT = "unverified_sign_on", "unverified_sign_on_at"

logger = logging.getLogger(__name__)


class Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_provider(self) -> "Provider":
        return Provider(self.request)

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        return absolute_url("account_sso_callback")


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    """The identity provider, configured from settings instead of from allauth's database table."""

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


class SocialAccountAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Sign in, redirect or refuse. It always raises, so allauth never creates or connects an account."""
        token, profile = (sociallogin.account.extra_data.get(part, {}) for part in ("id_token", "userinfo"))
        identity = f"{token.get('iss')} {token.get('sub')}"
        next_path = sociallogin.get_redirect_url(request)
        if token.get("sub") and token["sub"] == profile.get("sub"):
            email, verified = _reported_address(token, profile)
            user = list_staff_with(StaffPermission.READ).filter(oidc_identity=identity).first()
            if user := user or (find_unbound_staff(email) if verified else None):
                response = sign_in(request, user, next_path, method="oidc", oidc_identity=identity)
                raise ImmediateHttpResponse(response)
            if verified is None and (user := find_unbound_staff(email)):
                request.session.cycle_key()
                request.session[UNVERIFIED] = {"email": user.email, "identity": identity, "next": next_path}
                request.session[UNVERIFIED_AT] = timezone.now().timestamp()
                raise ImmediateHttpResponse(HttpResponseRedirect(reverse("account_sso_confirm"), status=303))
        audit.record(anonymous_caller(request).actor, Event.ACCOUNT_SIGN_IN_FAILED, identity, method="oidc")
        raise Forbidden(
            "Single sign-on is only for staff, with the identity that they first used here and a "
            "verified address. Ask an administrator to add you."
        )

    def on_authentication_error(
        self, request: HttpRequest, provider: Provider, exception: Exception | None = None, **context: Any
    ) -> None:
        if exception:
            logger.warning("Single sign-on failed: %r", exception)
        raise Forbidden("Single sign-on was cancelled, took too long or failed. Start again from Sign in.")

    def get_requests_session(self) -> requests.Session:
        session: requests.Session = super().get_requests_session()
        if settings.UCAP_CA_BUNDLE:
            session.mount("https://", _CaBundleAdapter())
        return session


class _CaBundleAdapter(HTTPAdapter):
    """Trusts the certificates in `UCAP_CA_BUNDLE` as well as the public roots."""

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        # requests adds the public roots to this.
        context = ssl.create_default_context(cafile=settings.UCAP_CA_BUNDLE)
        super().init_poolmanager(*args, **kwargs, ssl_context=context)


def _reported_address(token: dict[str, Any], profile: dict[str, Any]) -> tuple[object, bool | None]:
    """Return the address that the provider gives, and whether it is verified: None if it does not say."""
    # Microsoft Entra ID has no `email_verified`. It sends `xms_edov`, if set up to, and only in the ID token.
    for claims, flag in ((profile, "email_verified"), (token, "email_verified"), (token, "xms_edov")):
        if "email" in claims and flag in claims:
            return claims["email"], claims[flag] in (True, "true", "1")
    return profile.get("email") or token.get("email"), None


def find_unbound_staff(email: object) -> User | None:
    """Return the member of staff at this address, if they may be bound to a first identity."""
    try:
        address = canonical_email(str(email))
    except ValueError:
        return None
    user = list_staff_with(StaffPermission.READ).filter(email=address, oidc_identity="").first()
    # A verified address shows no more than that someone reads the mailbox.
    return user if user and mailbox_trust.can_recover_by_email(user) else None
