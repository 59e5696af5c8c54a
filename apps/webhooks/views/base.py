"""The pages about one webhook, which an organisation's settings and the staff console share."""

from typing import Any

import msgspec
from django.http import HttpResponse
from django.utils.dateparse import parse_datetime
from django.utils.functional import cached_property

from apps.core.api.pagination import get_cursor_page
from apps.core.pages.forms import Form
from apps.core.pages.views import FormPageView
from apps.webhooks import access, actions
from apps.webhooks.models import DELIVERY_RETENTION, Delivery, Pause, Webhook


class WebhookFormView(FormPageView):
    """Combine it with a view that authenticates, and that says where its pages are."""

    # A member or an administrator: the other base class says which.
    caller: Any
    # The template that the pages extend, and the route of the page that lists the webhooks.
    layout: str
    list_route: str

    def get_url(self, name: str, *args: object) -> str:
        raise NotImplementedError

    @cached_property
    def webhook(self) -> Webhook:
        return access.get_webhook(self.caller, self.kwargs["webhook"])

    @property
    def detail_url(self) -> str:
        return self.get_url("webhook", self.webhook.uuid)

    def get_context_data(self) -> dict[str, Any]:
        webhook = self.webhook if "webhook" in self.kwargs else None
        return {"layout": self.layout, "webhook": webhook, "days": DELIVERY_RETENTION.days}

    def respond_with_secret(self, webhook: Webhook, secret: str, *, replaced: bool) -> HttpResponse:
        """Show a new secret. Slack checks no signature, so its webhooks skip that page."""
        if webhook.is_for_slack:
            return self.redirect_to(self.get_url("webhook", webhook.uuid), "The webhook is ready.")
        self.template_name = "webhooks/secret.html"
        return self.render_page(webhook=webhook, secret=secret, replaced=replaced)


class WebhookDetailView(WebhookFormView):
    template_name = "webhooks/webhook.html"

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
    template_name = "webhooks/replace.html"

    def form_valid(self, form: Form) -> HttpResponse:
        action = (
            actions.take_over_webhook if self.webhook.paused == Pause.ACCESS_ENDED else actions.replace_secret
        )
        return self.respond_with_secret(self.webhook, action(self.caller, self.webhook), replaced=True)


class RemoveWebhookView(WebhookFormView):
    template_name = "webhooks/remove.html"

    def form_valid(self, form: Form) -> HttpResponse:
        actions.remove_webhook(self.caller, self.webhook)
        return self.redirect_to(self.get_url(self.list_route), "The webhook is removed.")


class DeliveryDetailView(WebhookFormView):
    template_name = "webhooks/delivery.html"

    @cached_property
    def delivery(self) -> Delivery:
        return access.get_delivery(self.caller, self.kwargs["webhook"], self.kwargs["delivery"])

    def get_context_data(self) -> dict[str, Any]:
        attempts = [each | {"at": parse_datetime(each["at"])} for each in reversed(self.delivery.attempts)]
        body = msgspec.json.format(msgspec.json.encode(self.delivery.body)).decode()
        return super().get_context_data() | {"delivery": self.delivery, "attempts": attempts, "body": body}

    def form_valid(self, form: Form) -> HttpResponse:
        actions.redeliver(self.caller, self.delivery)
        return self.redirect_to(self.request.path, "The message is on its way again.")
