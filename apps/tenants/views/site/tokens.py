"""Settings: API tokens."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import cached_property

from apps.core.api.pagination import listing
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPage
from apps.core.problems import found
from apps.tenants import access, sites
from apps.tenants.access import MANAGE, READ_PERMISSIONS
from apps.tenants.actions import tokens
from apps.tenants.forms.site.tokens import PERMISSION_LABELS, TokenForm
from apps.tenants.models import Permission, SiteToken
from apps.tenants.views.base import SitePage


class BaseTokenSettingsView(SitePage):
    permission = post_permission = Permission.WRITE_TOKENS

    def reveal(self, token: SiteToken, secret: str) -> HttpResponse:
        shown = {"token": token, "secret": secret, "api": settings.SITE_API_URL}
        return render(self.request, "site/tokens/secret.html", self.frame() | shown)


class TokenListView(BaseTokenSettingsView):
    template = "site/tokens/list.html"

    def context(self) -> dict[str, Any]:
        return {"page": listing(self.request, access.visible_tokens(self.caller) & access.list_live_tokens())}


class TokenCreateView(BaseTokenSettingsView, FormPage):
    template = "site/tokens/new.html"
    form_class = TokenForm

    def form_options(self) -> dict[str, Any]:
        initial = {"permissions": READ_PERMISSIONS} if "read-only" in self.request.GET else {}
        return {"may_share": self.caller.can(MANAGE), "initial": initial}

    def act(self, form: TokenForm) -> HttpResponse:
        return self.reveal(*tokens.issue_token_as_member(self.caller, form.spec(), shared=form.shared))


class BaseTokenView(BaseTokenSettingsView, FormPage):
    @cached_property
    def token(self) -> SiteToken:
        return found(access.visible_tokens(self.caller).filter(uuid=self.kwargs["token"]).first())

    def context(self) -> dict[str, Any]:
        token = self.token
        return {
            "token": token,
            "permissions": {name: PERMISSION_LABELS[name] for name in token.permissions},
            "sites": [sites.pattern(key) for key in token.sites or ()],
            "may_rotate": access.can_rotate_token(self.caller, token),
            "descendants": access.list_token_and_descendants(token).count() - 1,
        }


class TokenDetailView(BaseTokenView):
    template = "site/tokens/token.html"

    def act(self, form: Form) -> HttpResponse:
        return self.reveal(*tokens.rotate_token_as_member(self.caller, self.token))


class TokenRevokeView(BaseTokenView):
    template = "site/tokens/revoke.html"

    def act(self, form: Form) -> HttpResponse:
        tokens.revoke_token(self.caller, self.token)
        return self.done(f"{self.home}settings/tokens", "The token is revoked.")
