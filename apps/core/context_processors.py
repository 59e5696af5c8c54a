"""Template context that every page has."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest


def operator(request: HttpRequest | None = None) -> dict[str, Any]:
    """Return the operator's name and contact address."""
    return {
        "operator": settings.UCAP_OPERATOR_NAME,
        "contact": settings.UCAP_CONTACT_EMAIL,
        "has_unsigned_crawlers": settings.UCAP_HAS_UNSIGNED_CRAWLERS,
    }
