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
from apps.tenants.actions import tokens
from apps.tenants.forms.site.tokens import PERMISSION_WORDS, TokenForm
from apps.tenants.models import Permission, SiteToken
from apps.tenants.pages import SitePage
from apps.tenants.roles import MANAGE, READ_PERMISSIONS


class TokensPage(SitePage):
    permission = post_permission = Permission.WRITE_TOKENS

    def reveal(self, token: SiteToken, secret: str) -> HttpResponse:
        shown = {"token": token, "secret": secret, "api": settings.SITE_API_URL}
        return render(self.request, "site/tokens/secret.html", self.frame() | shown)


class TokenList(TokensPage):
    template = "site/tokens/list.html"

    def context(self) -> dict[str, Any]:
        return {"page": listing(self.request, access.tokens_seen_by(self.caller) & access.live_tokens())}


class NewToken(TokensPage, FormPage):
    template = "site/tokens/new.html"
    form_class = TokenForm

    def form_options(self) -> dict[str, Any]:
        initial = {"permissions": READ_PERMISSIONS} if "read-only" in self.request.GET else {}
        return {"may_share": self.caller.can(MANAGE), "initial": initial}

    def act(self, form: TokenForm) -> HttpResponse:
        return self.reveal(*tokens.issue_in_portal(self.caller, form.wish(), shared=form.shared))


class TokenPage(TokensPage, FormPage):
    @cached_property
    def token(self) -> SiteToken:
        return found(access.tokens_seen_by(self.caller).filter(uuid=self.kwargs["token"]).first())

    def context(self) -> dict[str, Any]:
        token = self.token
        return {
            "token": token,
            "permissions": {name: PERMISSION_WORDS[name] for name in token.permissions},
            "sites": [sites.pattern(key) for key in token.sites or ()],
            "may_rotate": tokens.may_rotate(self.caller, token),
            "descendants": access.family(token).count() - 1,
        }


class Token(TokenPage):
    template = "site/tokens/token.html"

    def act(self, form: Form) -> HttpResponse:
        return self.reveal(*tokens.rotate_in_portal(self.caller, self.token))


class Revocation(TokenPage):
    template = "site/tokens/revoke.html"

    def act(self, form: Form) -> HttpResponse:
        tokens.revoke_token(self.caller, self.token)
        return self.done(f"{self.home}settings/tokens", "The token is revoked.")
