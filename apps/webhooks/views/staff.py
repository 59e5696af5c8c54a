"""The pages for the staff's webhooks. Only administrators see them, as an address may be a password."""

from typing import Any

from django.http import HttpResponse
from django.urls import reverse

from apps.accounts.roles import StaffPermission
from apps.accounts.views.base import StaffView
from apps.webhooks import access, actions
from apps.webhooks.forms.staff import StaffWebhookForm
from apps.webhooks.views import base


class WebhookListView(StaffView):
    template_name = "staff/webhooks/list.html"
    permission = StaffPermission.ADMINISTER

    def get_context_data(self) -> dict[str, Any]:
        return {"webhooks": access.visible_webhooks(self.caller).order_by("created_at")}


class StaffWebhookView(StaffView, base.WebhookFormView):
    permission = post_permission = StaffPermission.ADMINISTER
    layout = "staff/webhooks/base.html"
    list_route = "webhooks"

    def get_url(self, name: str, *args: object) -> str:
        return reverse(f"staff:{name}", args=args)


class NewWebhookView(StaffWebhookView):
    template_name = "webhooks/new.html"
    form_class = StaffWebhookForm

    def form_valid(self, form: StaffWebhookForm) -> HttpResponse:
        webhook, secret = actions.add_staff_webhook(self.caller, **form.cleaned_data)
        return self.respond_with_secret(webhook, secret, replaced=False)


class WebhookDetailView(StaffWebhookView, base.WebhookDetailView):
    pass


class ReplaceSecretView(StaffWebhookView, base.ReplaceSecretView):
    pass


class RemoveWebhookView(StaffWebhookView, base.RemoveWebhookView):
    pass


class DeliveryDetailView(StaffWebhookView, base.DeliveryDetailView):
    pass
