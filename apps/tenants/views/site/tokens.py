"""Settings: API tokens."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.http.urls import absolute_url
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants import access, actions, sites
from apps.tenants.access import MANAGE, READ_PERMISSIONS
from apps.tenants.forms.site.tokens import PERMISSION_LABELS, TokenForm
from apps.tenants.models import Permission, SiteToken
from apps.tenants.views.base import SiteView


class BaseTokenSettingsView(SiteView):
    permission = post_permission = Permission.WRITE_TOKENS

    def render_secret(self, token: SiteToken, secret: str) -> HttpResponse:
        """Render the page that shows a new token's secret, which is never shown again."""
        shown = {"token": token, "secret": secret, "origins_url": absolute_url("site_api:origins")}
        return render(self.request, "site/tokens/secret.html", self.get_layout_context() | shown)


class TokenListView(BaseTokenSettingsView):
    template_name = "site/tokens/list.html"

    def get_context_data(self) -> dict[str, Any]:
        return {
            "page": get_cursor_page(
                self.request, access.visible_tokens(self.caller) & access.list_live_tokens()
            ),
            "permission_labels": PERMISSION_LABELS,
        }


class TokenCreateView(BaseTokenSettingsView, FormPageView):
    template_name = "site/tokens/new.html"
    form_class = TokenForm

    def get_form_kwargs(self) -> dict[str, Any]:
        initial = {"permissions": READ_PERMISSIONS} if "read-only" in self.request.GET else {}
        return {"may_share": self.caller.can(MANAGE), "initial": initial}

    def form_valid(self, form: TokenForm) -> HttpResponse:
        return self.render_secret(
            *actions.issue_token_as_member(self.caller, form.to_spec(), shared=form.shared)
        )


class BaseTokenView(BaseTokenSettingsView, FormPageView):
    @cached_property
    def token(self) -> SiteToken:
        return access.get_visible_token(self.caller, self.kwargs["token"])

    def get_context_data(self) -> dict[str, Any]:
        token = self.token
        return {
            "token": token,
            "permissions": {name: PERMISSION_LABELS[name] for name in token.permissions},
            "sites": [sites.pattern(key) for key in token.sites or ()],
            "may_rotate": access.can_rotate_token(self.caller, token),
            "descendants": access.list_token_and_descendants(token).count() - 1,
        }


class TokenDetailView(BaseTokenView):
    template_name = "site/tokens/token.html"

    def form_valid(self, form: Form) -> HttpResponse:
        return self.render_secret(*actions.rotate_token_as_member(self.caller, self.token))


class TokenRevokeView(BaseTokenView):
    template_name = "site/tokens/revoke.html"

    def form_valid(self, form: Form) -> HttpResponse:
        actions.revoke_token(self.caller, self.token)
        return self.redirect_to(self.site_url("tokens"), "The token is revoked.")
