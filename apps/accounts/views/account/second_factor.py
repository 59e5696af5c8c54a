"""Pages for entering, setting up and changing a second factor."""

import secrets
from base64 import b32encode
from typing import Any
from urllib.parse import quote, urlencode

import segno
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils.crypto import salted_hmac

from apps.accounts import access, sessions
from apps.accounts.actions import second_factors
from apps.accounts.forms import account
from apps.accounts.views.account.base import AccountFormView
from apps.accounts.views.account.mailbox import redirect_to_mailbox_proof
from apps.core.pages.forms import Form
from apps.core.problems import require_found

NEW_KEY_SEED = "new_key_seed"
# RFC 4226 recommends this length.
KEY_BYTES = 20


class SetUpView(AccountFormView):
    template_name = "account/second_factor_setup.html"
    form_class: type[Form] = account.NewSecondFactorForm

    def get_context_data(self) -> dict[str, Any]:
        secret, issuer = b32encode(self._new_key()).decode(), settings.UCAP_OPERATOR_NAME.replace(":", "")
        query = urlencode({"secret": secret, "issuer": issuer}, quote_via=quote)
        uri = f"otpauth://totp/{quote(issuer, safe='')}:{quote(self.caller.user.email, safe='@')}?{query}"
        return {
            "key": " ".join(secret[start : start + 4] for start in range(0, len(secret), 4)),
            "uri": uri,
            "qr": segno.make_qr(uri).svg_inline(omitsize=True, svgclass="qr", lineclass=None, light="#fff"),
            "replacing": self.caller.user.has_second_factor,
            "interrupted": self.next_path != reverse("account"),
        }

    def form_valid(self, form: Any) -> HttpResponse:
        codes = second_factors.set_up_second_factor(self.caller, self._new_key(), form.cleaned_data["code"])
        del self.request.session[NEW_KEY_SEED]
        sessions.keep_signed_in(self.request)
        sessions.record_second_factor(self.request)
        return _render_recovery_codes(self, codes)

    def get_retry_url(self) -> str:
        return reverse("account_second_factor_recovery_codes")

    def _new_key(self) -> bytes:
        """Derive the new key from a seed in the session. Sessions are not encrypted, so none holds a key."""
        seed = self.request.session.setdefault(NEW_KEY_SEED, secrets.token_hex())
        return salted_hmac("ucap.totp", seed, algorithm="sha256").digest()[:KEY_BYTES]


class SecondFactorView(SetUpView):
    """Asks for the second factor, or has the user set one up. Pages that need it redirect here."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        user = self.caller.user
        data = request.POST if request.method == "POST" else None
        if user.has_second_factor:
            if sessions.is_recent(request, sessions.SECOND_FACTOR_AT) and data is None:
                return self.redirect_to(self.next_path)
            code = account.CodeForm(data, user=user, request=request)
            if not code.is_valid():
                return self._render_form("account/code.html", code)
            # A copy of the old cookie must not gain what the code has just unlocked.
            request.session.cycle_key()
            sessions.record_second_factor(request)
            return self.redirect_to(self.next_path)
        if sessions.is_recent(request, sessions.IDENTIFIED_AT):
            if self.caller.lacks_mailbox_proof():
                return redirect_to_mailbox_proof(request)
            return super().get(request) if data is None else super().post(request)
        # Someone who found this browser open must not be able to add a factor of their own.
        sent = data if data and "current_password" in data and user.uses_password else None
        password = account.PasswordForm(sent, user=user, request=request)
        if not password.is_valid():
            return self._render_form("account/reauthenticate.html", password)
        request.session.cycle_key()
        sessions.record_authentication(request)
        return self.redirect_to(request.get_full_path())

    post = get  # type: ignore[assignment]

    def _render_form(self, template: str, form: Form) -> HttpResponse:
        return render(self.request, template, {"form": form}, status=400 if form.errors else 200)


class RequireSecondFactorView(AccountFormView):
    """The base of pages for a user who has a second factor and has just entered it."""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        self._require_factor()
        return super().get(request)

    def post(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        self._require_factor()
        return super().post(request)

    def _require_factor(self) -> None:
        require_found(access.find_second_factor(self.caller.user))
        self.caller.require_second_factor()


class ReplaceView(RequireSecondFactorView, SetUpView):
    """Moves the second factor to another authenticator app."""


class NewRecoveryCodesView(RequireSecondFactorView):
    template_name = "account/recovery_codes_replace.html"

    def form_valid(self, form: Form) -> HttpResponse:
        codes = second_factors.replace_recovery_codes(self.caller)
        return _render_recovery_codes(self, codes)


class RemoveView(RequireSecondFactorView):
    template_name = "account/second_factor_remove.html"

    def form_valid(self, form: Form) -> HttpResponse:
        second_factors.remove_own_second_factor(self.caller)
        sessions.keep_signed_in(self.request)
        del self.request.session[sessions.SECOND_FACTOR_AT]
        return self.redirect_to(reverse("account"), "Your second factor is removed.")


def _render_recovery_codes(page: AccountFormView, codes: list[str]) -> HttpResponse:
    context = {"codes": "\n".join(codes), "next": page.next_path}
    return render(page.request, "account/recovery_codes.html", context)
