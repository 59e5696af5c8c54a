"""Bodies and WebSockets."""

import random
import socket
from http.client import IncompleteRead

import pytest

from tests.sdk.proxy.parts import ask, get_refusal, read_head, read_to_end, read_until
from tests.support.waiting import eventually

# More than the kernel's buffers on two loopback connections can hold.
HUGE = 512 * 1024 * 1024
HANDSHAKE = ("Connection: Upgrade", "Upgrade: websocket", "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==")
ACCEPTED = (
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    b"Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n"
)


def send_until_blocked(connection):
    connection.settimeout(0.3)
    sent, block = 0, bytes(1024 * 1024)
    try:
        while sent < HUGE:
            sent += connection.send(block)
    except TimeoutError:
        pass
    return sent


def test_large_bodies_pass_unchanged_both_ways(proxy, site):
    body = random.Random(1).randbytes(5_000_000)
    site.respond = lambda request: (200, {}, iter([request.body[::-1]]))
    with proxy.client() as client:
        for connection in ("keep-alive", "close"):
            received = client.post(site.url, content=body, headers={"Connection": connection}).content
            assert (len(received), received == body[::-1]) == (len(body), True)


def test_a_client_that_does_not_read_holds_the_site_back(proxy, raw_site):
    sent = []

    def answer(connection, head):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        sent.append(send_until_blocked(connection))

    raw_site.answer = answer
    with proxy.connect() as connection:
        connection.sendall(raw_site.request())
        assert eventually(lambda: sent)[0] < HUGE / 4


def test_a_site_that_does_not_read_holds_the_client_back_and_may_answer_early(proxy, raw_site):
    sent = []

    def answer(connection, head):
        eventually(lambda: sent)
        connection.sendall(b"HTTP/1.1 413 Too large\r\nContent-Length: 0\r\n\r\n")
        read_to_end(connection)

    raw_site.answer = answer
    with proxy.connect() as connection:
        connection.sendall(raw_site.request("PUT", "/", f"Content-Length: {HUGE}"))
        sent.append(send_until_blocked(connection))
        connection.settimeout(60)
        assert read_head(connection).startswith(b"HTTP/1.1 413 ")
    assert sent[0] < HUGE / 4


def test_a_chunked_upload_waits_for_100_and_loses_its_extensions_and_trailers(proxy, raw_site):
    bodies = []

    def answer(connection, head):
        connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        bodies.append(read_until(connection, b"\r\n\r\n"))
        connection.sendall(raw_site.reply)

    raw_site.answer = answer
    with proxy.connect() as connection:
        connection.sendall(
            raw_site.request("POST", "/", "Transfer-Encoding: chunked", "Expect: 100-continue")
        )
        assert read_head(connection).startswith(b"HTTP/1.1 100 ")
        assert ask(connection, b"2;a=b\r\nhi\r\n0\r\nCrawler-Request-ID: mine\r\n\r\n").content == b"ok"
    assert bodies == [b"2\r\nhi\r\n0\r\n\r\n"]


def test_a_malformed_upload_is_the_clients_fault(start_proxy, raw_site, fleet):
    fleet.promise(backs_off=True)
    proxy = start_proxy(max_wait=0)
    raw_site.reply = b""
    for _ in range(4):
        response = proxy.ask(raw_site.request("POST", "/", "Transfer-Encoding: chunked", body=b"zz\r\n"))
        assert get_refusal(response) == (400, "bad_request")


def test_a_body_that_the_site_cuts_short_is_cut_short_for_the_client(proxy, raw_site):
    raw_site.reply = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n"

    def answer(connection, head):
        connection.sendall(raw_site.reply)
        connection.shutdown(socket.SHUT_RDWR)

    raw_site.answer = answer
    with pytest.raises(IncompleteRead):
        proxy.ask(raw_site.request())


def test_a_websocket_is_signed_and_is_closed_by_an_exclusion(proxy, raw_site, fleet):
    def answer(connection, head):
        connection.sendall(ACCEPTED + b"first")
        while data := connection.recv(100):
            connection.sendall(data.upper())

    raw_site.answer = answer
    with proxy.connect() as connection:
        connection.sendall(raw_site.request("GET", "/chat", *HANDSHAKE))
        assert read_head(connection).startswith(b"HTTP/1.1 101 ")
        connection.sendall(b"ping")
        assert read_until(connection, b"PING") == b"firstPING"
        fleet.exclude(raw_site.url, "/chat")
        assert read_to_end(connection) == b""
    assert b"\r\nSignature: " in raw_site.heads[0]


def test_bytes_after_a_declined_websocket_are_still_read_as_http(start_proxy, raw_site, fleet):
    fleet.exclude(raw_site.url, "/private")
    hidden = raw_site.request("GET", "/private", "Connection: close")
    with start_proxy().connect() as connection:
        connection.sendall(raw_site.request("GET", "/", *HANDSHAKE) + hidden)
        assert b"HTTP/1.1 403 " in read_to_end(connection)
    assert len(raw_site.heads) == 1


def test_a_101_that_does_not_accept_the_websocket_opens_no_tunnel(proxy, raw_site):
    raw_site.reply = ACCEPTED.replace(b"s3p", b"bad")
    assert get_refusal(proxy.ask(raw_site.request("GET", "/", *HANDSHAKE))) == (502, "bad_response")
