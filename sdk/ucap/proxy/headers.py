"""Decides which headers cross the proxy, and reads those that are meant for it."""

import base64
import hmac
from collections.abc import Iterable, Mapping

import h11

from ucap.crawler.attempt import clean_job
from ucap.proxy.refusals import Refusal

Headers = list[tuple[bytes, bytes]]
Fields = Mapping[bytes, bytes]

# The proxy frames each message itself, so a header named in `Connection` cannot change where a body ends.
_FRAMING = {b"content-length", b"transfer-encoding"}
_HOP_BY_HOP = _FRAMING | {
    b"connection",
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
_NOT_FOR_SITES = _HOP_BY_HOP | {b"host"}
# Alt-Svc would send a client to the site by QUIC, round the proxy.
_NOT_FOR_CLIENTS = _HOP_BY_HOP | {b"alt-svc", b"proxy-status"}
_METHODS_WITH_BODIES = (b"POST", b"PUT", b"PATCH")

WEBSOCKET_UPGRADE = [(b"Connection", b"Upgrade"), (b"Upgrade", b"websocket")]


def index_headers(headers: Iterable[tuple[bytes, bytes]]) -> dict[bytes, bytes]:
    """Return a message's headers by lower-case name, with the values of a repeated one joined."""
    fields: dict[bytes, bytes] = {}
    for name, value in headers:
        key = name.lower()
        fields[key] = fields[key] + b", " + value if key in fields else value
    return fields


def get_text(fields: Fields, name: str) -> str | None:
    value = fields.get(name.lower().encode())
    return None if value is None else value.decode("latin-1")


def has_body(fields: Fields) -> bool:
    """Return whether a request has a body."""
    return b"transfer-encoding" in fields or int(fields.get(b"content-length", 0)) > 0


def check_framing(request: h11.Request, fields: Fields) -> None:
    """Refuse a request whose length two programs could read differently. h11 refuses the other such cases."""
    if b"transfer-encoding" in fields and (b"content-length" in fields or request.http_version != b"1.1"):
        raise Refusal("bad_request", "Transfer-Encoding cannot be used with Content-Length or in HTTP/1.0.")


def is_websocket_handshake(request: h11.Request, fields: Fields) -> bool:
    return (
        fields.get(b"upgrade", b"").lower() == b"websocket"
        and request.method == b"GET"
        and not has_body(fields)
    )


def build_request_headers(request: h11.Request, fields: Fields, own: Mapping[str, str]) -> Headers:
    """Return the headers for the site: the client's, with `own` in place of any of the same name."""
    added = [(name.encode(), value.encode()) for name, value in own.items()]
    dropped = _NOT_FOR_SITES.union([name.lower() for name, _ in added])
    headers = _copy_headers(request.headers.raw_items(), fields, dropped) + added
    if is_websocket_handshake(request, fields):
        headers += WEBSOCKET_UPGRADE
    elif request.method not in _METHODS_WITH_BODIES and has_body(fields):
        # Some servers ignore the body of a GET, and would read it as a second, unchecked request.
        headers.append((b"Connection", b"close"))
    return headers


def build_response_headers(response: h11.Response | h11.InformationalResponse, fields: Fields) -> Headers:
    """Return the headers of a site's response that go to the client."""
    return _copy_headers(response.headers.raw_items(), fields, _NOT_FOR_CLIENTS)


def read_job(authorization: bytes | None, password: str | None) -> str | None:
    """Check the password in Basic credentials, if one is needed, and return their user name as the job."""
    user, given = _parse_basic(authorization)
    if password and not hmac.compare_digest(given, password.encode()):
        raise Refusal("wrong_password", "The proxy's password is missing or wrong.")
    try:
        return clean_job(user.decode()) or None
    except ValueError as error:
        raise Refusal("bad_request", f"The proxy's user name is not a job's name. {error}") from None


def _parse_basic(authorization: bytes | None) -> tuple[bytes, bytes]:
    scheme, _, encoded = (authorization or b"").partition(b" ")
    try:
        decoded = base64.b64decode(encoded.strip(), validate=True) if scheme.lower() == b"basic" else b""
    except ValueError:
        decoded = b""
    user, _, password = decoded.partition(b":")
    return user, password


def _copy_headers(headers: Headers, fields: Fields, dropped: set[bytes]) -> Headers:
    if connection := fields.get(b"connection"):
        dropped = dropped.union([name.strip() for name in connection.lower().replace(b"_", b"-").split(b",")])
    # CGI and its heirs read `Signature_Input` as `Signature-Input`.
    copied = [header for header in headers if header[0].lower().replace(b"_", b"-") not in dropped]
    if b"transfer-encoding" in fields:
        copied.append((b"Transfer-Encoding", b"chunked"))
    elif b"content-length" in fields:
        copied.append((b"Content-Length", fields[b"content-length"]))
    return copied
