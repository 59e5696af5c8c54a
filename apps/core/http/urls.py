"""Absolute URLs of the portal's routes, for mail, webhooks and API responses."""

from django.conf import settings
from django.urls import reverse


def absolute_url(name: str, *args: object) -> str:
    """Reverse a route, and put `UCAP_BASE_URL` before it. A request's Host header is never used."""
    return f"{settings.UCAP_BASE_URL}{reverse(name, args=args)}"
