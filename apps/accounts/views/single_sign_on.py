import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from allauth.account.utils import get_next_redirect_url
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.http import HttpRequest, HttpResponse
from requests import RequestException

from apps.accounts import limits, oidc
from apps.core.pages import Page
from apps.core.problems import Unavailable

logger = logging.getLogger(__name__)


class Start(Page):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with _calling_the_provider(self):
            response: HttpResponse = oidc.Provider(request).redirect(
                request, "login", get_next_redirect_url(request)
            )
        return response


class Callback(Page):
    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        with _calling_the_provider(self):
            view = OAuth2CallbackView.adapter_view(oidc.Client(request, oidc.PROVIDER_ID))
            response: HttpResponse = view(request)
        return response


@contextmanager
def _calling_the_provider(page: Page) -> Iterator[None]:
    limits.enforce(limits.SIGN_INS_FROM_AN_ADDRESS, page.caller.counted_as)
    try:
        yield
    except RequestException as error:
        logger.warning("Cannot read the configuration of UCAP_OIDC_ISSUER: %r", error)
        detail = "The single sign-on provider cannot be reached. Try again, or sign in with a password."
        raise Unavailable(detail, retry_after=30) from None
