"""An unreadable line may be any visitor's, so only the uploader's browser keeps its text, for a session."""

import re

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse

from apps.records.targets import REDACTED

_COOKIE = "unreadable"
# A proxy may have only 4 KiB for all of a response's headers.
_LONGEST_COOKIE = 2000
_QUERY_VALUE = re.compile(r"([?&][^\s=&?]*=)[^\s&]+")


def hand_over(response: HttpResponse, path: str, samples: dict[int, str]) -> None:
    lines = [(number, _QUERY_VALUE.sub(rf"\1{REDACTED}", text)) for number, text in samples.items()]
    while len(value := signing.dumps(lines, salt=path, compress=True)) > _LONGEST_COOKIE:
        lines.pop()
    if lines:
        response.set_cookie(
            _COOKIE,
            value,
            path=path,
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )


def held(request: HttpRequest) -> dict[int, str]:
    try:
        return dict(signing.loads(request.COOKIES.get(_COOKIE, ""), salt=request.path))
    except signing.BadSignature:
        return {}


def forget(response: HttpResponse, path: str) -> None:
    response.delete_cookie(_COOKIE, path, samesite="Lax")
