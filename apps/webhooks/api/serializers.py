"""Serializers and fields of the webhook endpoints."""

from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from ada_url import URL
from django.conf import settings
from rest_framework import serializers

from apps.core.api import fields
from apps.tenants.models import Topic
from apps.webhooks.models import Delivery, Outcome, Pause, Webhook
from ucap.addresses import is_allowed_address
from ucap.urls import InvalidURL, parse_target

MAX_URL_LENGTH = 2000


class ReceiverURLField(serializers.CharField):
    """An https URL that is not obviously private. The fetcher checks the address again at each send."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(max_length=MAX_URL_LENGTH, **kwargs)

    def to_internal_value(self, data: Any) -> str:
        text = super().to_internal_value(data)
        try:
            target = parse_target(text)
        except InvalidURL:
            target = None
        if target is None or not target.url.startswith("https:"):
            raise serializers.ValidationError("Give a full address that starts with https://.")
        if (parts := URL(text)).username or parts.password:
            raise serializers.ValidationError("Leave out the user name and password. Messages are signed.")
        with suppress(ValueError):
            if not is_allowed_address(ip_address(target.host.strip("[]")), settings.UCAP_TRUSTED_NETWORKS):
                raise serializers.ValidationError("Give an address on the public internet.")
        return target.url


class NewWebhookSerializer(serializers.Serializer[Any]):
    url = ReceiverURLField()
    topics = serializers.ListField(
        child=fields.ChoiceField(Topic.values),
        min_length=1,
        max_length=10,
        required=False,
        help_text="By default, all that the token may read.",
    )


class WebhookSerializer(serializers.Serializer[Webhook]):
    webhook_uuid = serializers.UUIDField(source="uuid")
    url = serializers.CharField()
    topics = serializers.ListField(child=serializers.ChoiceField(Topic.values))
    origins = serializers.ListField(
        child=serializers.CharField(), allow_null=True, help_text="Those of its token. Null covers all."
    )
    paused = fields.TextOrNullField(help_text=f"Null, or why: {', '.join(Pause.values)}.")
    failing_since = serializers.DateTimeField(allow_null=True)
    created_at = serializers.DateTimeField()


class WebhookWithSecretSerializer(WebhookSerializer):
    secret = serializers.CharField(read_only=True, help_text="Shown only now.")


class AttemptSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    status = serializers.IntegerField(allow_null=True)
    error = fields.TextOrNullField()


class DeliverySerializer(serializers.Serializer[Delivery]):
    delivery_uuid = serializers.UUIDField(source="uuid", help_text="The `webhook-id` of every try.")
    payload = serializers.DictField()
    outcome = serializers.ChoiceField(Outcome.choices)
    attempts = AttemptSerializer(many=True)
    created_at = serializers.DateTimeField()
