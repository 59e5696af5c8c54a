from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from ada_url import URL
from django.conf import settings
from rest_framework import serializers

from ucap.addresses import may_be_dialled
from ucap.urls import InvalidURL, parse_target

MAX_URL_LENGTH = 2000


class ReceiverURL(serializers.CharField):
    """Refuses early what could never be sent to. The fetcher checks the address at each try."""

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
            if not may_be_dialled(ip_address(target.host.strip("[]")), settings.UCAP_TRUSTED_NETWORKS):
                raise serializers.ValidationError("Give an address on the public internet.")
        return target.url
