"""An organisation's pages for mail preferences and webhooks."""

from typing import Any

from django.http import HttpResponse

from apps.core.pages.views import FormPageView
from apps.tenants.actions.mail_preferences import set_mail_topics
from apps.tenants.forms.site.mail_preferences import MailPreferencesForm
from apps.tenants.views.base import SiteView
from apps.webhooks import access, actions, pauses
from apps.webhooks.forms.site import WebhookForm
from apps.webhooks.views import base


class NotificationsView(SiteView, FormPageView):
    """Shows the member's mail preferences and the webhooks that they may see."""

    template_name = "site/notifications/index.html"
    form_class = MailPreferencesForm
    # Any member may change their own mail topics.
    post_permission = None

    def get_form_kwargs(self) -> dict[str, Any]:
        return {"initial": {"topics": self.caller.membership.mail_topics}}

    def get_context_data(self) -> dict[str, Any]:
        allowed = self.caller.can(pauses.PERMISSION)
        return {"webhooks": access.visible_webhooks(self.caller).order_by("created_at") if allowed else ()}

    def form_valid(self, form: MailPreferencesForm) -> HttpResponse:
        set_mail_topics(self.caller, form.cleaned_data["topics"])
        return self.redirect_to(self.request.path, "Your email choices are saved.")


class SiteWebhookView(SiteView, base.WebhookFormView):
    permission = post_permission = pauses.PERMISSION
    layout = "site/settings.html"
    list_route = "notifications"

    def get_url(self, name: str, *args: object) -> str:
        return self.site_url(name, *args)


class NewWebhookView(SiteWebhookView):
    template_name = "webhooks/new.html"
    form_class = WebhookForm

    def form_valid(self, form: WebhookForm) -> HttpResponse:
        webhook, secret = actions.add_webhook(self.caller, **form.cleaned_data)
        return self.respond_with_secret(webhook, secret, replaced=False)


class WebhookDetailView(SiteWebhookView, base.WebhookDetailView):
    pass


class ReplaceSecretView(SiteWebhookView, base.ReplaceSecretView):
    pass


class RemoveWebhookView(SiteWebhookView, base.RemoveWebhookView):
    pass


class DeliveryDetailView(SiteWebhookView, base.DeliveryDetailView):
    pass
