"""The site API's webhook endpoints."""

from typing import Any
from uuid import UUID

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.api.pagination import PageQuerySerializer, page_serializer, paginate
from apps.core.http.urls import absolute_url
from apps.tenants.api.base import SiteEndpoint
from apps.webhooks import access, actions
from apps.webhooks.api.serializers import (
    DeliverySerializer,
    NewWebhookSerializer,
    WebhookSerializer,
    WebhookWithSecretSerializer,
)
from apps.webhooks.models import Webhook


def _with_secret(webhook: Webhook, secret: str) -> dict[str, Any]:
    return {**WebhookSerializer(webhook).data, "secret": secret}


class WebhookListEndpoint(SiteEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(WebhookSerializer))
    def get(self, request: Request) -> Response:
        """List this token's webhooks and, with `tokens:write`, those of tokens made from it."""
        webhooks = access.visible_webhooks(self.caller)
        return paginate(request, webhooks, self.get_validated_data(PageQuerySerializer), WebhookSerializer)

    @extend_schema(request=NewWebhookSerializer, responses={201: WebhookWithSecretSerializer})
    def post(self, request: Request) -> Response:
        """Have changes sent to a URL, for as long as this token or its successor lasts.

        Needs any `:write` permission.
        """
        webhook, secret = actions.add_webhook(self.caller, **self.get_validated_data(NewWebhookSerializer))
        location = absolute_url("site_api:webhook", webhook.uuid)
        return Response(_with_secret(webhook, secret), 201, headers={"Location": location})


class WebhookDetailEndpoint(SiteEndpoint):
    @extend_schema(responses=WebhookSerializer)
    def get(self, request: Request, webhook_uuid: UUID) -> Response:
        """Show a webhook."""
        return Response(WebhookSerializer(access.get_webhook(self.caller, webhook_uuid)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, webhook_uuid: UUID) -> Response:
        """Remove a webhook, with its log and anything not yet sent. Needs any `:write` permission."""
        actions.remove_webhook(self.caller, access.get_webhook(self.caller, webhook_uuid))
        return Response(status=204)


class RotateSecretEndpoint(SiteEndpoint):
    @extend_schema(request=None, responses=WebhookWithSecretSerializer)
    def post(self, request: Request, webhook_uuid: UUID) -> Response:
        """Replace the secret. For 24 hours, messages are signed with the old one too.

        Needs any `:write` permission.
        """
        webhook = access.get_webhook(self.caller, webhook_uuid)
        return Response(_with_secret(webhook, actions.replace_secret(self.caller, webhook)))


class ResumeWebhookEndpoint(SiteEndpoint):
    @extend_schema(request=None, responses=WebhookSerializer)
    def post(self, request: Request, webhook_uuid: UUID) -> Response:
        """End a pause, and send all that is waiting. Needs any `:write` permission."""
        webhook = access.get_webhook(self.caller, webhook_uuid)
        actions.resume_webhook(self.caller, webhook)
        return Response(WebhookSerializer(webhook).data)


class SendTestMessageEndpoint(SiteEndpoint):
    @extend_schema(request=None, responses={202: DeliverySerializer})
    def post(self, request: Request, webhook_uuid: UUID) -> Response:
        """Send a `webhook.test` message, once. Needs any `:write` permission."""
        delivery = actions.send_test_message(self.caller, access.get_webhook(self.caller, webhook_uuid))
        return Response(DeliverySerializer(delivery).data, 202)


class DeliveryListEndpoint(SiteEndpoint):
    @extend_schema(parameters=[PageQuerySerializer], responses=page_serializer(DeliverySerializer))
    def get(self, request: Request, webhook_uuid: UUID) -> Response:
        """List the last 30 days' messages, with their tries."""
        deliveries = access.get_webhook(self.caller, webhook_uuid).deliveries.all()
        return paginate(request, deliveries, self.get_validated_data(PageQuerySerializer), DeliverySerializer)


class RedeliverEndpoint(SiteEndpoint):
    @extend_schema(request=None, responses={202: DeliverySerializer})
    def post(self, request: Request, webhook_uuid: UUID, delivery_uuid: UUID) -> Response:
        """Send a message again, under the same id. Needs any `:write` permission."""
        delivery = access.get_delivery(self.caller, webhook_uuid, delivery_uuid)
        actions.redeliver(self.caller, delivery)
        return Response(DeliverySerializer(delivery).data, 202)
