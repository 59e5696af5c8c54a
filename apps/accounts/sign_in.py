"""Signs users in. Every method ends in allauth's login, which waits for any second factor."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.stages import LoginStage
from allauth.account.utils import perform_login
from django.conf import settings
from django.contrib.auth import authenticate, logout
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from apps.accounts import limits, sessions
from apps.accounts.actions import staff
from apps.accounts.authentication import actor_for
from apps.accounts.models import User
from apps.core import audit
from apps.core.audit import Event
from apps.core.callers import anonymous_caller
from apps.core.pages import time_zones

# A link that fills in a report form can be this long.
MAX_NEXT_LENGTH = 8000


def check_password(request: HttpRequest, email: str, password: str) -> User | None:
    """Return the user with this address and password, or None. Each try is counted, and a failure audited."""
    limits.enforce_sign_in_limits(request, email)
    user = authenticate(request, email=email, password=password)
    if user is None:
        account = User.objects.filter(email=email).values_list("uuid", flat=True).first()
        audit.record(anonymous_caller(request).actor, Event.ACCOUNT_SIGN_IN_FAILED, account or "unknown")
    return user


def sign_in(
    request: HttpRequest, user: User, next_path: str | None, *, method: str, **proofs: Any
) -> HttpResponse:
    """Start a session for a user, or redirect to the second factor's page.

    `proofs` may hold `second_factor=True`, if it was just checked, and an `oidc_identity` to bind.
    """
    if method == "oidc" and request.user == user:
        # The provider has confirmed a session again, which keeps its second factor and any unsent form.
        request.session.cycle_key()
        _record_sign_in(request, user, method=method, **proofs)
        return HttpResponseRedirect(next_path or reverse("staff:queue"), status=303)
    if request.user.is_authenticated:
        logout(request)
    # Whoever planted this session's cookie must not get a half-finished sign-in.
    request.session.cycle_key()
    response: HttpResponse = perform_login(
        request, user, redirect_url=next_path, signal_kwargs={"method": method, **proofs}
    )
    return response


def _record_sign_in(
    request: HttpRequest, user: User, *, method: str, second_factor: bool = False, oidc_identity: str = ""
) -> None:
    sessions.record_sign_in(request, method)
    if zone := time_zones.parse_zone(request.COOKIES.get(time_zones.COOKIE_NAME, "")):
        user.time_zone = zone.key
        user.save(update_fields=["time_zone"])
    if second_factor:
        sessions.record_second_factor(request)
    if oidc_identity:
        staff.record_sign_on(user, oidc_identity)
    audit.record(actor_for(user, request), Event.ACCOUNT_SIGNED_IN, user.uuid, method=method)


def is_local_path(url: str) -> bool:
    """Return whether a `next` URL is a path on this portal, and so safe to redirect to."""
    return url.startswith("/") and len(url) <= MAX_NEXT_LENGTH and url_has_allowed_host_and_scheme(url, None)


class SecondFactorStage(LoginStage):  # type: ignore[misc]
    """The allauth login stage that asks for the second factor."""

    key = "second_factor"

    def handle(self) -> tuple[HttpResponse | None, bool]:
        if self.login.signal_kwargs.get("second_factor") or not self.login.user.has_second_factor:
            return None, True
        return HttpResponseRedirect(reverse("account_login_code"), status=303), True

    def is_resumable(self, request: HttpRequest) -> bool:
        """Return False, so that the sign-in page starts afresh and can be used for another account."""
        return False

    def complete(self) -> HttpResponse:
        """Finish the sign-in, after a correct code."""
        self.login.signal_kwargs["second_factor"] = True
        response: HttpResponse = self.exit()
        return response


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def get_login_stages(self) -> list[str]:
        return [f"{__name__}.{SecondFactorStage.__name__}"]

    def post_login(
        self, request: HttpRequest, user: User, *, signal_kwargs: dict[str, Any], **login: Any
    ) -> HttpResponse:
        sessions.set_fixed_expiry(request)
        _record_sign_in(request, user, **signal_kwargs)
        response: HttpResponse = super().post_login(request, user, signal_kwargs=None, **login)
        limits.remember_browser(response, user)
        return response

    def get_login_redirect_url(self, request: HttpRequest) -> str:
        is_staff = isinstance(request.user, User) and request.user.staff_role
        return reverse("staff:queue") if is_staff else str(settings.LOGIN_REDIRECT_URL)

    def is_safe_url(self, url: str) -> bool:
        return is_local_path(url)

    def is_ajax(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """Drop allauth's messages, because our pages show their own."""
