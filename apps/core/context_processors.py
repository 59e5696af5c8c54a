from typing import Any

from django.conf import settings
from django.http import HttpRequest


def operator(request: HttpRequest | None = None) -> dict[str, Any]:
    return {"operator": settings.UCAP_OPERATOR_NAME, "contact": settings.UCAP_CONTACT_EMAIL}
