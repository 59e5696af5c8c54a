"""Reads request bodies within limits, and writes JSON."""

import gzip
import io
import zlib
from typing import Any

import msgspec
from django.http import HttpRequest, HttpResponse
from rest_framework.renderers import BaseRenderer

from apps.core.problems import Problem, TooLarge, UnsupportedMediaType

JSON = "application/json"
# The deepest real body, a report's evidence, has about five levels.
MAX_JSON_DEPTH = 16


def read_body(request: HttpRequest, media_type: str, limit: int) -> bytes:
    """Return the body, decompressed. Refuse one that is over `limit` bytes, or not of `media_type`."""
    too_large = TooLarge(f"The body is larger than {limit} bytes.")
    declared = request.META.get("CONTENT_LENGTH")
    if declared and int(declared) > limit:
        raise too_large
    # Django takes a body of no declared length, such as a chunked one, for an empty one.
    stream = request if declared else request.META["wsgi.input"]
    body: bytes = stream.read(limit + 1)
    if len(body) > limit:
        raise too_large
    if declared and len(body) < int(declared):
        raise Problem("The body ended before its Content-Length.", code="malformed")
    if not body:
        return body
    if request.content_type != media_type:
        raise UnsupportedMediaType(f"Send the body with `Content-Type: {media_type}`.")

    encoding = request.headers.get("Content-Encoding", "identity").strip().lower()
    if encoding == "gzip":
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise Problem("The body is not valid gzip.", code="malformed") from None
    elif encoding != "identity":
        raise UnsupportedMediaType("The only Content-Encoding accepted is gzip.")
    if len(body) > limit:
        raise too_large
    return body


def parse_json(body: bytes) -> Any:
    """Parse UTF-8 JSON, refusing deep nesting and NUL characters. An empty body is `{}`."""
    too_deep = Problem(f"The JSON is nested more than {MAX_JSON_DEPTH} deep.", code="malformed")
    try:
        document = msgspec.json.decode(body.decode("utf-8-sig") or "{}")
    except (UnicodeDecodeError, msgspec.DecodeError) as error:
        raise Problem(f"The body is not valid UTF-8 JSON: {error}", code="malformed") from None
    except RecursionError:
        raise too_deep from None

    level = [document]
    for _ in range(MAX_JSON_DEPTH + 1):
        inner: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                inner += (*value, *value.values())
            elif isinstance(value, list):
                inner += value
            elif isinstance(value, str) and "\0" in value:
                raise Problem("Text may not hold a NUL character.", code="malformed")
        if not inner:
            return document
        level = inner
    raise too_deep


def json_response(document: Any) -> HttpResponse:
    """Return a JSON response without DRF's rendering, which is noticeable on the busiest calls."""
    return HttpResponse(msgspec.json.encode(document), content_type=JSON)


class JSONRenderer(BaseRenderer):
    media_type = JSON
    format = "json"
    charset = None

    def render(self, data: Any, accepted_media_type: Any = None, renderer_context: Any = None) -> bytes:
        return b"" if data is None else msgspec.json.encode(data)
