"""Decides which headers cross the proxy, and reads those that are meant for it."""

import base64
import hmac
from collections.abc import Mapping

import http_sf

from ucap.crawler.attempt import clean_job
from ucap.proxy.messages import CHUNKED, CLOSE, Head, Headers, Request, Response
from ucap.proxy.refusals import Refusal

USAGE_HEADER = b"UCAP-Usage"
WEBSOCKET_UPGRADE = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]

_HOP_BY_HOP = {
    b"connection",
    # The proxy frames each message itself, so nothing in `Connection` can change where a body ends.
    b"content-length",
    b"transfer-encoding",
    b"http2-settings",
    b"keep-alive",
    b"proxy-authenticate",
    b"proxy-authentication-info",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"upgrade",
}
# Alt-Svc would send a client to the site by QUIC, round the proxy.
_NOT_FOR_CLIENTS = _HOP_BY_HOP | {b"alt-svc", b"proxy-status", USAGE_HEADER.lower()}
_METHODS_WITH_BODIES = (b"POST", b"PUT", b"PATCH")


def is_websocket_handshake(request: Request) -> bool:
    is_upgrade = request.fields.get(b"upgrade", b"").lower() == b"websocket"
    return is_upgrade and request.method == b"GET" and request.length == 0


def must_close_after(request: Request) -> bool:
    """Return whether a site might ignore this request's body, and read it as a second, unchecked request."""
    return request.length != 0 and request.method not in _METHODS_WITH_BODIES


def build_request_headers(request: Request, own: Mapping[str, str]) -> Headers:
    """Return the headers for the site: the client's, with `own` in place of any of the same name.

    `own` starts with Host.
    """
    host, *added = [(name.encode(), value.encode()) for name, value in own.items()]
    dropped = _HOP_BY_HOP.union([b"host"], [name.lower().replace(b"_", b"-") for name, _ in added])
    headers = [host, *_copy_headers(request, dropped), *_copy_length(request), *added]
    if request.is_chunked:
        headers.append(CHUNKED)
    if is_websocket_handshake(request):
        headers += WEBSOCKET_UPGRADE
    elif must_close_after(request):
        headers.append(CLOSE)
    return headers


def build_response_headers(response: Response) -> Headers:
    """Return the headers of a site's response that go to the client."""
    copied = _copy_headers(response, _NOT_FOR_CLIENTS)
    # These may not have a length, and an HTTP/2 client would refuse one that did.
    return copied if response.status < 200 or response.status == 204 else copied + _copy_length(response)


def build_usage_headers(usage: Mapping[str, bool | str]) -> Headers:
    """Return a header with the site's usage preferences, if it states any. A client cannot see them all."""
    return [(USAGE_HEADER, http_sf.ser(dict(sorted(usage.items()))).encode())] if usage else []


def read_job(authorization: bytes | None, password: str | None) -> str | None:
    """Check the password in Basic credentials, if one is needed, and return their user name as the job."""
    user, given = _parse_basic(authorization)
    if password and not hmac.compare_digest(given, password.encode()):
        raise Refusal("wrong_password", "The proxy's password is missing or wrong.")
    try:
        return clean_job(user.decode()) or None
    except ValueError as error:
        raise Refusal("bad_request", f"The proxy's user name is not a job's name. {error}") from None


def remove_password(request: Request, password: str | None) -> None:
    """Remove an Authorization header that holds the proxy's password.

    Some clients, such as Puppeteer, answer any site's 401 with the credentials that they have for the proxy.
    """
    if not password or b"authorization" not in request.fields:
        return
    values = [value for name, value in request.headers if name.lower() == b"authorization"]
    if any(hmac.compare_digest(_parse_basic(value)[1], password.encode()) for value in values):
        request.headers = [header for header in request.headers if header[0].lower() != b"authorization"]
        del request.fields[b"authorization"]


def _parse_basic(authorization: bytes | None) -> tuple[bytes, bytes]:
    scheme, _, encoded = (authorization or b"").partition(b" ")
    try:
        decoded = base64.b64decode(encoded.strip(), validate=True) if scheme.lower() == b"basic" else b""
    except ValueError:
        decoded = b""
    user, _, password = decoded.partition(b":")
    return user, password


def _copy_headers(head: Head, dropped: set[bytes]) -> Headers:
    if connection := head.fields.get(b"connection"):
        dropped = dropped.union([name.strip() for name in connection.lower().replace(b"_", b"-").split(b",")])
    # CGI and its heirs read `Signature_Input` as `Signature-Input`.
    return [header for header in head.headers if header[0].lower().replace(b"_", b"-") not in dropped]


def _copy_length(head: Head) -> Headers:
    length = head.fields.get(b"content-length", b"")
    return [(b"Content-Length", length)] if head.length is not None and length.isdigit() else []
