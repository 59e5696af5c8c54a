"""An organisation's pages for mail preferences and webhooks."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.utils.dateparse import parse_datetime
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.tenants.actions.mail_preferences import set_mail_topics
from apps.tenants.forms.site.mail_preferences import MailPreferencesForm
from apps.tenants.views.base import SiteView
from apps.webhooks import access, actions, pauses
from apps.webhooks.forms.site import WebhookForm
from apps.webhooks.models import DELIVERY_RETENTION, Delivery, Pause, Webhook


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


class WebhookFormView(SiteView, FormPageView):
    """The base of the pages about one webhook."""

    permission = post_permission = pauses.PERMISSION

    @cached_property
    def webhook(self) -> Webhook:
        return access.get_webhook(self.caller, self.kwargs["webhook"])

    @property
    def detail_url(self) -> str:
        return self.site_url("webhook", self.webhook.uuid)

    def get_context_data(self) -> dict[str, Any]:
        return {"webhook": self.webhook, "days": DELIVERY_RETENTION.days}

    def render_secret(self, secret: str, *, replaced: bool) -> HttpResponse:
        self.template_name = "site/notifications/secret.html"
        return self.render_page(secret=secret, replaced=replaced)


class NewWebhookView(WebhookFormView):
    template_name = "site/notifications/new.html"
    form_class = WebhookForm

    def get_context_data(self) -> dict[str, Any]:
        return super().get_context_data() if "webhook" in self.kwargs else {}

    def form_valid(self, form: WebhookForm) -> HttpResponse:
        webhook, secret = actions.add_webhook(self.caller, **form.cleaned_data)
        self.kwargs["webhook"] = webhook.uuid
        return self.render_secret(secret, replaced=False)


class WebhookDetailView(WebhookFormView):
    template_name = "site/notifications/webhook.html"

    def get_context_data(self) -> dict[str, Any]:
        page = get_cursor_page(self.request, self.webhook.deliveries.all())
        sending = any(row.due_at and not row.failures for row in page.rows) and not self.webhook.paused
        return super().get_context_data() | {"page": page, "sending": sending}

    def form_valid(self, form: Form) -> HttpResponse:
        if "resume" in self.request.POST:
            actions.resume_webhook(self.caller, self.webhook)
            return self.redirect_to(
                self.detail_url, "The webhook is resumed. Waiting messages are on their way."
            )
        actions.send_test_message(self.caller, self.webhook)
        return self.redirect_to(self.detail_url, "A test message is on its way.")


class ReplaceSecretView(WebhookFormView):
    template_name = "site/notifications/replace.html"

    def form_valid(self, form: Form) -> HttpResponse:
        action = (
            actions.take_over_webhook if self.webhook.paused == Pause.ACCESS_ENDED else actions.replace_secret
        )
        return self.render_secret(action(self.caller, self.webhook), replaced=True)


class RemoveWebhookView(WebhookFormView):
    template_name = "site/notifications/remove.html"

    def form_valid(self, form: Form) -> HttpResponse:
        actions.remove_webhook(self.caller, self.webhook)
        return self.redirect_to(self.site_url("notifications"), "The webhook is removed.")


class DeliveryDetailView(WebhookFormView):
    template_name = "site/notifications/delivery.html"

    @cached_property
    def delivery(self) -> Delivery:
        return access.get_delivery(self.caller, self.kwargs["webhook"], self.kwargs["delivery"])

    def get_context_data(self) -> dict[str, Any]:
        attempts = [each | {"at": parse_datetime(each["at"])} for each in reversed(self.delivery.attempts)]
        body = msgspec.json.format(msgspec.json.encode(self.delivery.payload)).decode()
        return super().get_context_data() | {"delivery": self.delivery, "attempts": attempts, "body": body}

    def form_valid(self, form: Form) -> HttpResponse:
        actions.redeliver(self.caller, self.delivery)
        return self.redirect_to(self.request.path, "The message is on its way again.")
