"""Pages for staff's single sign-on."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.http import HttpRequest, HttpResponse
from django.utils.functional import cached_property
from requests import RequestException

from apps.accounts import limits, oidc, sessions
from apps.accounts.models import User
from apps.accounts.sign_in import sign_in
from apps.accounts.views.account.mailbox import MailedCodeView
from apps.core.pages.views import PageView
from apps.core.problems import Forbidden, Unavailable

logger = logging.getLogger(__name__)


class StartView(PageView):
    """Redirects to the identity provider."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with _provider_request(self):
            response: HttpResponse = oidc.Provider(request).redirect(
                request, "login", get_next_redirect_url(request)
            )
        return response


class CallbackView(PageView):
    """Handles the identity provider's redirect back to the portal."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with _provider_request(self):
            view = OAuth2CallbackView.adapter_view(oidc.Client(request, oidc.PROVIDER_ID))
            response: HttpResponse = view(request)
        return response


class ConfirmEmailView(MailedCodeView):
    """Verifies the address of a first sign-on, where the provider has not said whether it did."""

    template_name = "account/sign_on_confirm.html"
    purpose = "finish your first single sign-on"

    @cached_property
    def recipient(self) -> User:
        pending = self.request.session.get(oidc.UNVERIFIED)
        recent = sessions.is_recent(self.request, oidc.UNVERIFIED_AT, sessions.SIGN_ON_WINDOW)
        if pending and recent and (user := oidc.find_unbound_staff(pending["email"])):
            return user
        raise Forbidden("No single sign-on is waiting for a code. Start again from Sign in.")

    def code_valid(self) -> HttpResponse:
        user, pending = self.recipient, self.request.session.pop(oidc.UNVERIFIED)
        return sign_in(self.request, user, pending["next"], method="oidc", oidc_identity=pending["identity"])


@contextmanager
def _provider_request(page: PageView) -> Iterator[None]:
    """Rate-limit a call to the identity provider, and turn a failed one into a 503."""
    limits.enforce(limits.SIGN_INS_PER_IP, page.caller.rate_limit_key)
    try:
        yield
    except RequestException as error:
        logger.warning("Cannot read the configuration of UCAP_OIDC_ISSUER: %r", error)
        detail = "The single sign-on provider cannot be reached. Try again shortly."
        raise Unavailable(detail, retry_after=30) from None
