"""Turns HTTP/2's header lists into the proxy's messages, and back. No I/O.

Each list is written as an HTTP/1.1 head and read by the same parser. So a message passes the same checks
in either version, and HTTP/2 can say nothing that HTTP/1.1 would read differently.
"""

import re

from ucap.proxy.messages import (
    CHUNKED,
    TOKEN,
    BadMessage,
    Headers,
    Request,
    Response,
    check_headers,
    encode_request,
    encode_response,
)

_NAME = re.compile(TOKEN)
_PATH = re.compile(rb"/[!-~]*")
_STATUS = re.compile(rb"[1-9]\d\d")
_REQUEST_FIELDS = (b":method", b":scheme", b":authority", b":path")
_CONNECTION_HEADERS = {b"connection", b"keep-alive", b"proxy-connection", b"transfer-encoding", b"upgrade"}


def parse_request(fields: Headers, *, has_body: bool) -> Request:
    pseudo, headers = _split(fields, _REQUEST_FIELDS)
    method, path = pseudo.get(b":method", b""), pseudo.get(b":path", b"")
    if pseudo.get(b":scheme") != b"https" or not _NAME.fullmatch(method) or not _PATH.fullmatch(path):
        raise BadMessage("A request needs a method, the scheme https, and a path in percent-encoded ASCII.")
    names = {name for name, _ in headers}
    if names & _CONNECTION_HEADERS:
        raise BadMessage("HTTP/2 does not allow headers about the connection.")
    if b":authority" in pseudo and (host := (b"host", pseudo[b":authority"])) not in headers:
        headers.append(host)  # Beside a Host that differs, this has the request refused.
    if b"cookie" in names:
        cookies = b"; ".join(value for name, value in headers if name == b"cookie")
        headers = [*(header for header in headers if header[0] != b"cookie"), (b"cookie", cookies)]
    if has_body and b"content-length" not in names:
        headers.append(CHUNKED)
    request = Request.parse(encode_request(method, path.decode(), headers))
    if request.length and not has_body:
        raise BadMessage("The request has a Content-Length, but no body.")
    return request


def parse_response(fields: Headers, method: bytes) -> Response:
    pseudo, headers = _split(fields, (b":status",))
    if not _STATUS.fullmatch(status := pseudo.get(b":status", b"")) or status == b"101":
        raise BadMessage("The response has no status that HTTP/2 allows.")
    kept = [header for header in headers if header[0] not in _CONNECTION_HEADERS]
    return Response.parse(encode_response(int(status), b"", kept), method)


def build_request_fields(method: bytes, target: str, headers: Headers) -> Headers:
    """Return a request's header list. `headers` starts with Host."""
    (_, authority), *others = headers
    pseudo = zip(_REQUEST_FIELDS, (method, b"https", authority, target.encode()), strict=True)
    return _join(list(pseudo), others)


def build_response_fields(status: int, headers: Headers) -> Headers:
    return _join([(b":status", b"%d" % status)], headers)


def _split(fields: Headers, pseudo_names: tuple[bytes, ...]) -> tuple[dict[bytes, bytes], Headers]:
    pseudo: dict[bytes, bytes] = {}
    headers: Headers = []
    for name, value in fields:
        if name in pseudo_names and name not in pseudo and not headers:
            pseudo[name] = value
        elif _NAME.fullmatch(name):
            headers.append((name.lower(), value))
        else:
            raise BadMessage("A header's name is malformed, repeated or out of place.")
    return pseudo, headers


def _join(pseudo: Headers, headers: Headers) -> Headers:
    check_headers(fields := pseudo + headers)
    return fields
