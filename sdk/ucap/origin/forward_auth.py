"""The ASGI application that answers a web server's question: who signed the request that it is handling?"""

import hashlib
import re
from collections import OrderedDict
from http import HTTPStatus

from ucap.middleware import ACCEPT_SIGNATURE, KEY, ASGIMiddleware, Receive, Scope, Send
from ucap.origin.results import Outcome, Verification
from ucap.origin.verifier import Verifier

# Enough for the requests that a web server has under way at once.
MAX_REMEMBERED = 10_000

# The web server's own id for the request is in the path, where a visitor cannot set it.
_PATH = re.compile(r"/(?P<mode>check|require)?(?:/(?P<request_id>[0-9a-f]{32}))?")
_FORWARDED = (b"x-forwarded-method", b"x-forwarded-proto", b"x-forwarded-host", b"x-forwarded-uri")
_USAGE = (
    "Ask /check or /require, with the headers X-Forwarded-Method, X-Forwarded-Proto, X-Forwarded-Host and "
    "X-Forwarded-Uri, once each.\n"
)


class ForwardAuth:
    """`/check` answers 200 with the result in headers. `/require` or `/` answers 403 unless verified."""

    def __init__(self, verifier: Verifier) -> None:
        self._middleware = ASGIMiddleware(self._remember_and_answer, verifier)
        self._results: OrderedDict[bytes, Verification] = OrderedDict()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"] == "/healthz":
            return await _respond(send, HTTPStatus.OK, "ok\n")
        path, original = _PATH.fullmatch(scope["path"]), _rebuild_original(scope)
        if not (path and original):
            return await _respond(send, HTTPStatus.BAD_REQUEST, _USAGE)
        is_required = path["mode"] != "check"
        # nginx asks again after an internal redirect, as to an index file. That is not a replay.
        repeat_key = path["request_id"] and _digest(path["request_id"], original)
        if repeat_key and (result := self._results.get(repeat_key)):
            return await _answer(send, result, is_required)
        return await self._middleware(original | {"state": (repeat_key, is_required)}, receive, send)

    async def _remember_and_answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        result, (repeat_key, is_required) = scope[KEY], scope["state"]
        if repeat_key and result.outcome is Outcome.VERIFIED:
            self._results[repeat_key] = result
            if len(self._results) > MAX_REMEMBERED:
                self._results.popitem(last=False)
        await _answer(send, result, is_required)


def _rebuild_original(scope: Scope) -> dict[str, object] | None:
    """Return the scope of the visitor's request, or None if the web server did not describe it."""
    values = [[value for name, value in scope["headers"] if name == wanted] for wanted in _FORWARDED]
    if any(len(found) != 1 for found in values):
        return None
    (method,), (scheme,), (host,), (target,) = values
    return {
        **scope,
        "method": method.decode("latin-1"),
        "scheme": scheme.decode("latin-1"),
        "raw_path": target,
        "query_string": b"",
        "headers": [(b"host", host), *(header for header in scope["headers"] if header[0] != b"host")],
    }


def _digest(request_id: str, scope: Scope) -> bytes:
    """Return a key for one request. It leaves out the method, which nginx changes for an error page."""
    signed = [value for name, value in scope["headers"] if name in (b"host", b"signature")]
    return hashlib.blake2s(repr((request_id, scope["raw_path"], signed)).encode()).digest()


async def _answer(send: Send, result: Verification, is_required: bool) -> None:
    # Each header is always sent, so that it replaces any that the visitor sent under that name.
    headers = {
        "Ucap-Outcome": str(result.outcome),
        "Ucap-Reason": result.reason or "-",
        "Ucap-Operator": result.operator or "-",
        "Ucap-Request-Id": result.request_uuid or "-",
    }
    if result.outcome is Outcome.VERIFIED or not is_required:
        return await _respond(send, HTTPStatus.OK, "", headers)
    # Even a replay gets 403, since nginx takes any other refusal for a failure of this service.
    text = f"This request needs a valid Web Bot Auth signature ({result.reason}).\n"
    return await _respond(send, HTTPStatus.FORBIDDEN, text, headers | {"Accept-Signature": ACCEPT_SIGNATURE})


async def _respond(send: Send, status: HTTPStatus, text: str, headers: dict[str, str] | None = None) -> None:
    body = text.encode()
    fields = {"Cache-Control": "no-store", "Content-Type": "text/plain", "Content-Length": str(len(body))}
    encoded = [(name.lower().encode(), value.encode()) for name, value in (fields | (headers or {})).items()]
    await send({"type": "http.response.start", "status": status.value, "headers": encoded})
    await send({"type": "http.response.body", "body": body})
