"""Fuzzes what the proxy parses. h11 and the standard library read its output, as a site or client would.

FUZZ_CASES=1000000 makes a long run.
"""

import base64
import os
import random
from urllib.parse import urlsplit

import h11
import pytest
from h2.config import H2Configuration
from h2.connection import H2Connection

from ucap.proxy import headers, http2_messages, targets
from ucap.proxy.http2_state import Http2State
from ucap.proxy.messages import (
    LAST_CHUNK,
    MAX_HEAD_BYTES,
    BadMessage,
    Reader,
    Request,
    Response,
    encode_chunk,
    encode_request,
    encode_response,
)
from ucap.proxy.refusals import Refusal
from ucap.urls import InvalidURL, parse_target

CASES = int(os.environ.get("FUZZ_CASES", 5000))
PIECES = [
    *(bytes([byte]) for byte in b"\0\t\n\x0b\r #%,./0159:;?@A[\\]_\x7f\x85\xa0\xff"),
    *(
        b"\r\n",
        b"\r\n\r\n",
        b"\r\n ",
        b"//",
        b":443",
        b":80",
        b"0x7f",
        b"%2e",
        b"xn--",
        b"evil.test",
        b"chunked",
    ),
    b"\r\nContent-Length: 3",
    b"\r\nTransfer-Encoding: chunked",
    b"\r\nHost: evil.test",
    b"\r\nConnection: host, content-length, transfer-encoding, upgrade",
    b"\r\nSignature: forged",
    b"\r\nProxy-Status: forged",
]
REQUESTS = [
    b"GET /a?b=c HTTP/1.1\r\nHost: site.test\r\nUpgrade: websocket\r\nProxy-Authorization: x\r\n\r\n",
    b"POST https://site.test HTTP/1.1\r\nContent-Length: 3\r\nSignature: x\r\n\r\nabc",
    b"PUT /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\nabc\r\n0\r\nA: b\r\n\r\n",
]
RESPONSES = [
    b"HTTP/1.1 200 OK\r\nProxy-Status: forged\r\nAlt-Svc: h3\r\nContent-Length: 3\r\n\r\nabc",
    b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n0\r\nProxy-Status: forged\r\n\r\n",
]


# HTTP/2's header lists, with a mark between names and values that no mutation adds.
MARK = b"|"
HTTP2_REQUESTS = [
    b":method|GET|:scheme|https|:authority|site.test|:path|/a?b=c|cookie|a=1|signature|x|cookie|b=2",
    b":method|POST|:scheme|https|:path|/|host|site.test|content-length|3|proxy-authorization|x",
]
HTTP2_RESPONSES = [b":status|200|proxy-status|forged|alt-svc|h3|content-length|3|set-cookie|a=1"]


def mutate(seeds):
    chance = random.Random(16)
    for _ in range(CASES):
        data = chance.choice(seeds)
        for _ in range(chance.randint(1, 3)):
            at = chance.choice(
                [chance.randint(0, len(data)), max(0, data.find(b"\r\n", chance.randint(0, len(data))))]
            )
            data = data[:at] + chance.choice(PIECES) + data[at + chance.choice([0, 0, 1, 3]) :]
        yield data


def read(data, parse, step):
    """Return the head and body of a whole message that arrives in parts of `step` bytes, or None."""
    reader, head, body = Reader(), None, b""
    try:
        for start in range(0, len(data), step):
            reader.unread += data[start : start + step]
            if not head and (raw := reader.take_head()):
                reader.start_body(head := parse(raw))
            body += reader.take_body()
            if head and not reader.is_in_body:
                return head, body
    except BadMessage:
        pass
    return None


def read_with_h11(peer, data):
    """Return the head and body of the one message that `data` must be."""
    peer.receive_data(data)
    head, body = peer.next_event(), b""
    while isinstance(event := peer.next_event(), h11.Data):
        body += event.data
    assert (event, peer.trailing_data[0]) == (h11.EndOfMessage(), b"")
    return head, body


def test_a_site_reads_exactly_the_one_request_that_was_checked():
    tunnel, passed = targets.parse_origin("https", "site.test"), 0
    for data in mutate(REQUESTS):
        whole, in_parts = read(data, Request.parse, len(data)), read(data, Request.parse, 3)
        assert (whole and (whole[0].headers, whole[1])) == (
            in_parts and (in_parts[0].headers, in_parts[1])
        ), data
        if not whole:
            continue
        request, body = whole
        try:
            origin, url = targets.parse_request_url(request.target, request.fields.get(b"host"), tunnel)
        except (Refusal, InvalidURL):
            continue
        fields = headers.build_request_headers(request, {"Host": origin.authority, "Signature": "ours"})
        sent = encode_request(targets.parse_method(request.method).encode(), url.request_target, fields)
        sent += encode_chunk(body) + LAST_CHUNK if request.is_chunked else body
        seen, seen_body = read_with_h11(h11.Connection(h11.SERVER), sent)
        assert (f"https://site.test{seen.target.decode()}", seen_body) == (str(url), body), data
        assert parse_target(str(url)).origin == "https://site.test", data
        guarded = [
            pair for pair in seen.headers if pair[0] in (b"host", b"signature", b"proxy-authorization")
        ]
        assert guarded == [(b"host", b"site.test"), (b"signature", b"ours")], data
        passed += 1
    assert passed > CASES / 20


def test_a_client_reads_exactly_one_response_and_none_of_the_proxys_headers():
    passed = 0
    for data in mutate(RESPONSES):
        if (
            not (whole := read(data, lambda raw: Response.parse(raw, b"GET"), len(data)))
            or whole[0].length == 0
        ):
            continue
        response, body = whole
        framing = [(b"Transfer-Encoding", b"chunked")] if response.is_chunked else []
        try:
            sent = encode_response(
                response.status, response.reason, headers.build_response_headers(response) + framing
            )
        except BadMessage:
            continue
        client = h11.Connection(h11.CLIENT)
        client.send(h11.Request(method="GET", target="/", headers=[("Host", "site.test")]))
        try:
            seen, seen_body = read_with_h11(
                client, sent + (encode_chunk(body) + LAST_CHUNK if framing else body)
            )
        except h11.RemoteProtocolError as error:
            pytest.fail(f"{data!r}: {error}")
        assert seen_body == body, data
        assert not {b"proxy-status", b"alt-svc"} & dict(seen.headers).keys(), data
        passed += 1
    assert passed > CASES / 20


def split_fields(data):
    parts = data.split(MARK)
    return list(zip(parts[::2], parts[1::2], strict=False))


def test_an_http_2_request_is_one_request_to_the_tunnels_site_in_either_version():
    tunnel, passed = targets.parse_origin("https", "site.test"), 0
    for data in mutate(HTTP2_REQUESTS):
        try:
            request = http2_messages.parse_request(split_fields(data), has_body=b"POST" in data)
            origin, url = targets.parse_request_url(request.target, request.fields.get(b"host"), tunnel)
            method = targets.parse_method(request.method).encode()
        except (BadMessage, Refusal, InvalidURL):
            continue
        fields = headers.build_request_headers(request, {"Host": origin.authority, "Signature": "ours"})
        if request.length and request.length > 10_000:
            continue
        body = LAST_CHUNK if request.is_chunked else bytes(request.length)
        sent = encode_request(method, url.request_target, fields) + body
        seen, _ = read_with_h11(h11.Connection(h11.SERVER), sent)
        assert f"https://site.test{seen.target.decode()}" == str(url), data
        guarded = [
            pair for pair in seen.headers if pair[0] in (b"host", b"signature", b"proxy-authorization")
        ]
        assert guarded == [(b"host", b"site.test"), (b"signature", b"ours")], data

        client, site = Http2State(is_client=True), H2Connection(H2Configuration(client_side=False))
        client.send_headers(1, http2_messages.build_request_fields(method, url.request_target, fields))
        (received,) = (each for each in site.receive_data(client.data_to_send()) if hasattr(each, "headers"))
        assert received.headers[2:4] == [(b":authority", b"site.test"), (b":path", seen.target)], data
        passed += 1
    assert passed > CASES / 50


def test_an_http_2_response_is_one_response_without_the_proxys_headers():
    passed = 0
    for data in mutate(HTTP2_RESPONSES):
        try:
            response = http2_messages.parse_response(split_fields(data), b"GET")
            sent = encode_response(response.status, b"", headers.build_response_headers(response))
        except BadMessage:
            continue
        client = h11.Connection(h11.CLIENT)
        client.send(h11.Request(method="GET", target="/", headers=[("Host", "site.test")]))
        client.receive_data(sent)
        assert not {b"proxy-status", b"alt-svc"} & dict(client.next_event().headers).keys(), data
        assert client.trailing_data[0] == b"", data
        passed += 1
    assert passed > CASES / 20


def test_the_host_that_is_dialled_is_the_host_that_is_checked_and_signed():
    passed = 0
    for data in mutate([b"site.test:443", b"[::1]:8443", b"0x7f.1:80", b"A_b.test.:0443"]):
        try:
            origin = targets.parse_connect_target(data)
        except Refusal as refusal:
            assert all(map(str.isprintable, refusal.build_response().headers.values()))  # noqa: PT017
            continue
        parts = urlsplit(f"https://{origin.authority}/")
        assert (parts.hostname.removesuffix("."), 443 if parts.port is None else parts.port) == origin[2:], (
            data
        )
        assert targets.parse_origin("https", origin.authority) == origin, data
        passed += 1
    assert passed > CASES / 100


def test_only_the_right_password_passes():
    for credentials in mutate([b"job:secret"]):
        for value in (b"Basic " + base64.b64encode(credentials), b"Basic " + credentials):
            try:
                job = headers.read_job(value, "secret")
            except Refusal:
                continue
            assert credentials == f"{job or ''}:secret".encode()


def test_endless_trailers_are_refused():
    head = b"PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nA: "
    assert read(head + b"a" * 100 + b"\r\n\r\n", Request.parse, 4096)
    assert not read(head + b"a" * 2 * MAX_HEAD_BYTES + b"\r\n\r\n", Request.parse, 4096)
