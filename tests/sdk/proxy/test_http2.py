"""The proxy's duties hold for each stream, whichever side speaks HTTP/2."""

import random
import threading
import time

import pytest
from h2.errors import ErrorCodes
from hyperframe.frame import GoAwayFrame

from tests.sdk.proxy.http2_parts import Http2Site, http2_client
from tests.sdk.proxy.parts import PATIENCE, get_refusal
from tests.support.waiting import eventually
from ucap.proxy import http2, pool
from ucap.proxy.http2_state import STREAM_WINDOW_BYTES

OK = [(":status", "200")]
HUGE = 64 * 1024 * 1024


@pytest.fixture
def http2_site(authority):
    with Http2Site(authority) as server:
        yield server


@pytest.fixture
def client(proxy, http2_site):
    with http2_client(proxy, http2_site) as client:
        yield client


def list_paths(site):
    return [request.headers[":path"] for request in site.log]


def test_streams_share_one_connection_and_each_is_signed_and_recorded(
    proxy, client, http2_site, fleet, verifier
):
    def answer_all_in_reverse(peer, request):
        for each in reversed(http2_site.log) if len(http2_site.log) == 20 else ():
            Http2Site.answer(http2_site, peer, each)

    http2_site.answer = answer_all_in_reverse
    paths = [f"/{number}?q=%7e" for number in range(20)]
    streams = [client.start("GET", path, ("signature", "mine")) for path in paths]
    assert [client.finish(each).content.decode() for each in streams] == paths
    assert len(http2_site.peers) == 1

    signed = {}
    for request in http2_site.log:
        url = "https://" + request.headers[":authority"] + request.headers[":path"]
        result = verifier.verify("GET", url, request.headers.items())
        assert result.outcome == "verified"
        signed[str(result.request_uuid)] = url
    assert proxy.proxy.crawler.flush()
    assert sorted((each.request_uuid, each.url) for each in fleet.records) == sorted(signed.items())
    assert len(signed) == 20


def test_an_exclusion_refuses_one_stream_and_the_connection_goes_on(client, http2_site, fleet):
    assert client.ask("GET", "/private/a").status_code == 200
    fleet.exclude(http2_site.url, "/private")
    eventually(fleet.acknowledged)
    assert get_refusal(client.ask("GET", "/x/../private/b")) == (403, "excluded")
    assert client.ask("HEAD", "/private/c").content == b""
    assert client.ask("GET", "/public").content == b"/public"
    assert list_paths(http2_site) == ["/private/a", "/public"]


def test_a_request_that_waits_for_a_stream_is_not_sent_once_excluded_or_cancelled(
    proxy, http2_site, fleet, monkeypatch
):
    monkeypatch.setattr(pool, "STALL_SECONDS", PATIENCE)
    http2_site.max_streams, is_excluded = 1, threading.Event()

    def answer(peer, request):
        is_excluded.wait(PATIENCE)
        peer.send(request.id, OK)

    http2_site.answer = answer
    with http2_client(proxy, http2_site) as client:
        first = client.start("GET", "/")
        eventually(lambda: http2_site.log)
        cancelled, second = client.start("GET", "/cancelled"), client.start("GET", "/private")
        fleet.exclude(http2_site.url, "/private")
        eventually(fleet.acknowledged)
        client.state.reset_stream(cancelled, ErrorCodes.CANCEL)
        assert client.ask("GET", "/private").status_code == 403
        is_excluded.set()
        assert client.finish(first).status_code == 200
        assert get_refusal(client.finish(second)) == (403, "excluded")
    assert list_paths(http2_site) == ["/"]


def test_each_stream_waits_for_its_own_turn(start_proxy, http2_site, fleet):
    fleet.promise(host_delay_seconds=0.2)
    with http2_client(start_proxy(), http2_site) as client:
        started = time.monotonic()
        assert [client.finish(each).status_code for each in [client.start() for _ in range(5)]] == [200] * 5
        assert time.monotonic() - started > 3 * 0.2


def test_a_site_without_http_2_gets_six_connections_and_whole_messages(proxy, site, monkeypatch):
    monkeypatch.setattr(pool, "STALL_SECONDS", PATIENCE)
    six_at_once, threads = threading.Barrier(6), set()

    def respond(request):
        threads.add(threading.current_thread())
        six_at_once.wait(PATIENCE)
        return 200, {"Keep-Alive": "timeout=5"}, request.body + request.headers["Cookie"].encode()

    site.respond = respond
    with http2_client(proxy, site) as client:
        headers = ("cookie", "a=1"), ("content-length", "3"), ("cookie", "b=2")
        streams = [client.start("POST", "/", *headers, body=b"%03d" % number) for number in range(18)]
        assert [client.finish(each).content for each in streams] == [b"%03da=1; b=2" % n for n in range(18)]
    assert len(threads) == 6


def test_requests_that_never_end_do_not_hold_up_the_others(proxy, site, monkeypatch):
    monkeypatch.setattr(pool, "STALL_SECONDS", 0.05)
    is_over = threading.Event()
    site.respond = lambda request: (200, {}, b"%d" % (request.target == "/page" or is_over.wait(PATIENCE)))
    with http2_client(proxy, site) as client:
        for _ in range(7):
            client.start("GET", "/poll")
        assert client.ask("GET", "/page").content == b"1"
        is_over.set()


def test_what_is_not_one_unambiguous_request_for_the_tunnels_site_reaches_none(proxy, site):
    with http2_client(proxy, site) as client:
        method, scheme, authority, path = usual = client.build_fields("POST")
        for fields in [
            [method, scheme, (":authority", "other.test"), path],
            [*usual, ("host", "other.test")],
            [method, (":scheme", "http"), authority, path],
            [(":method", "CONNECT"), authority],
            [(":method", "CONNECT"), scheme, authority, path],
            [(":method", "GET /private HTTP/1.1\r\nX:"), scheme, authority, path],
            [method, scheme, authority, (":path", "/ HTTP/1.1\r\n\r\nGET /private")],
            [method, scheme, authority, (":path", "https://other.test/")],
            [method, scheme, authority, (":path", "/caf\xe9")],
            [*usual, (":path", "/private")],
            [*usual, ("x", "a\r\nSignature: mine")],
            [*usual, ("x: a\r\nsignature", "mine")],
            [*usual, ("transfer-encoding", "chunked")],
            [*usual, ("upgrade", "websocket")],
            [*usual, ("content-length", "5")],
        ]:
            assert get_refusal(client.ask(fields=fields)) == (400, "bad_request"), fields
        assert site.log == []
        assert client.ask().content == b"hello"


def test_a_body_longer_than_its_length_is_not_taken_for_a_request(proxy, site):
    hidden = f"GET /private HTTP/1.1\r\nHost: 127.0.0.1:{site.port}\r\n\r\n".encode()
    for length in "02":
        with http2_client(proxy, site) as client:
            client.start("POST", "/", ("content-length", length), body=b"ab" + hidden)
            assert client.await_goaway() == ErrorCodes.PROTOCOL_ERROR
    assert "/private" not in [request.target for request in site.log]


def test_large_bodies_pass_unchanged_both_ways_without_their_trailers(client, http2_site):
    def answer(peer, request):
        peer.send(request.id, [(":status", "103"), ("link", "</a.css>")], ends=False)
        peer.send(request.id, OK, peer.finish(request.id).content[::-1], ends=False)
        peer.send(request.id, [("proxy-status", "forged")])

    http2_site.answer, body = answer, random.Random(2).randbytes(3_000_000)
    stream = client.start("POST", "/", body=body, ends=False)
    client.send(stream, [("signature", "mine")])
    response = client.finish(stream)
    assert (len(response.content), response.content == body[::-1]) == (len(body), True)
    assert response.heads == [[(b":status", b"103"), (b"link", b"</a.css>")], [(b":status", b"200")]]
    assert len(http2_site.log[0].heads) == 1


@pytest.mark.parametrize(
    ("method", "status", "length"), [("HEAD", "200", "5"), ("GET", "304", "5"), ("GET", "204", None)]
)
def test_a_response_without_a_body_keeps_its_length_where_it_may_have_one(
    client, http2_site, method, status, length
):
    fields = [(":status", status), ("content-length", "5")]
    http2_site.answer = lambda peer, request: peer.send(request.id, fields)
    for response in (client.ask(method), client.ask(method)):
        assert (response.has_ended, response.headers.get("content-length")) == (True, length)
    assert len(http2_site.peers) == 1


@pytest.mark.parametrize(
    ("method", "status", "length", "body", "outcome"),
    [
        ("GET", "304", "5", b"", "304"),
        ("HEAD", "200", "5", b"hello", "200"),
        ("GET", "200", "9", b"hello", None),
        ("GET", "200", "2", b"hello", None),
        ("GET", "200", "five", b"hello", None),
    ],
)
def test_a_response_that_differs_from_its_length_costs_no_other_stream(
    client, http2_site, method, status, length, body, outcome
):
    def answer(peer, request):
        if request.headers[":path"] == "/odd":
            peer.state.send_headers(request.id, [(":status", status), ("content-length", length)])
            peer.state.send_data(request.id, body, end_stream=True)
            peer.send(http2_site.log[0].id, OK, b"whole")

    http2_site.answer = answer
    other = client.start()
    eventually(lambda: http2_site.log)
    odd = client.ask(method, "/odd")
    assert client.finish(other).content == b"whole"
    is_passed_on = odd.has_ended and "proxy-status" not in odd.headers
    assert (odd.headers[":status"] if is_passed_on else None) == outcome


def test_an_unread_response_holds_back_its_own_stream_and_no_other(client, http2_site):
    sent = []

    def answer(peer, request):
        peer.send(request.id, OK, ends=bool(sent))
        sent.append(0 if sent else peer.send_until_blocked(request.id, HUGE))

    http2_site.answer = answer
    client.unread_streams.add(client.start())
    assert eventually(lambda: sent)[0] < 2 * STREAM_WINDOW_BYTES
    assert client.ask().status_code == 200


def test_a_site_that_does_not_read_holds_the_client_back(client, http2_site):
    http2_site.answer = lambda peer, request: peer.unread_streams.add(request.id)
    stream = client.start("PUT", ends=False)
    eventually(lambda: http2_site.peers and http2_site.peers[0].unread_streams)
    assert client.send_until_blocked(stream, HUGE) < 2 * STREAM_WINDOW_BYTES


def test_a_site_may_answer_before_the_upload_ends(client, http2_site):
    def answer(peer, request):
        peer.state.send_headers(request.id, [(":status", "413")])
        peer.state.send_data(request.id, b"too large", end_stream=True)
        peer.state.reset_stream(request.id, ErrorCodes.NO_ERROR)
        peer.flush()

    http2_site.answer = answer
    response = client.ask("PUT", body=b"the start", ends=False)
    assert (response.status_code, response.content, response.has_ended) == (413, b"too large", True)


def test_a_site_cannot_speak_for_the_proxy_or_push(client, http2_site):
    forged = [("proxy-status", "ucap"), ("alt-svc", 'h3=":443"'), ("x-kept", "1")]
    http2_site.answer = lambda peer, request: peer.send(request.id, OK + forged)
    assert client.ask().heads == [[(b":status", b"200"), (b"x-kept", b"1")]]
    assert http2_site.peers[0].state.remote_settings.enable_push == 0
    for fields in [[*OK, ("x", "a\r\nProxy-Status: ucap")], [(":status", "2000")], [("x", "no status")]]:
        http2_site.answer = lambda peer, request, fields=fields: peer.send(request.id, fields)
        assert get_refusal(client.ask()) == (502, "bad_response"), fields


@pytest.mark.parametrize("ending", ["reset", "hang up"])
def test_a_body_that_the_site_cuts_short_is_cut_short_for_the_client(client, http2_site, ending):
    def answer(peer, request):
        peer.send(request.id, OK, b"the start", ends=False)
        if ending == "hang up":
            raise ConnectionError
        peer.state.reset_stream(request.id, ErrorCodes.REFUSED_STREAM)
        peer.flush()

    client.ask()
    http2_site.answer = answer
    response = client.ask()
    assert (response.has_ended, response.reset_code) == (False, ErrorCodes.INTERNAL_ERROR)


@pytest.mark.parametrize(
    ("code", "body", "tries"),
    [
        (ErrorCodes.REFUSED_STREAM, b"", 4),
        (ErrorCodes.REFUSED_STREAM, b"a body", 1),
        (ErrorCodes.HTTP_1_1_REQUIRED, b"", 1),
    ],
)
def test_a_request_that_stays_declined_is_the_clients_to_repeat_and_causes_no_backoff(
    start_proxy, http2_site, fleet, code, body, tries
):
    def answer(peer, request):
        peer.state.reset_stream(request.id, code)
        peer.flush()

    fleet.promise(backs_off=True)
    http2_site.answer = answer
    with http2_client(start_proxy(max_wait=0), http2_site) as client:
        assert [client.ask("POST", body=body).reset_code for _ in range(5)] == [code] * 5
    assert len(http2_site.log) == 5 * tries


def test_after_goaway_open_streams_finish_and_a_declined_one_is_sent_anew(client, http2_site, fleet):
    def answer(peer, request):
        if peer is not http2_site.peers[0]:
            peer.send(request.id, OK)
        elif request.headers[":path"] == "/too-late":
            first = http2_site.log[0].id
            peer.connection.sendall(GoAwayFrame(last_stream_id=first).serialize())
            peer.send(first, OK, b"finished")

    http2_site.answer = answer
    first = client.start("GET", "/first")
    eventually(lambda: http2_site.log)
    assert client.ask("GET", "/too-late").status_code == 200
    assert client.finish(first).content == b"finished"
    assert (list_paths(http2_site), len(http2_site.peers)) == (["/first", "/too-late", "/too-late"], 2)
    ids = {request.headers["crawler-request-id"] for request in http2_site.log}
    assert len(ids) == 3
    eventually(lambda: {record.request_uuid for record in fleet.records} == ids)


@pytest.mark.parametrize(
    ("method", "code"), [("GET", ErrorCodes.REFUSED_STREAM), ("POST", ErrorCodes.INTERNAL_ERROR)]
)
def test_when_a_site_hangs_up_only_a_safe_request_is_offered_again(client, http2_site, method, code):
    def hang_up(peer, request):
        raise ConnectionError

    client.ask()
    http2_site.answer = hang_up
    assert client.ask(method).reset_code == code
    assert len(http2_site.log) == 2


def test_a_cancelled_request_is_cancelled_at_the_site(client, http2_site):
    http2_site.answer = lambda peer, request: None
    stream = client.start()
    (request,) = eventually(lambda: http2_site.log)
    client.state.reset_stream(stream, ErrorCodes.CANCEL)
    client.flush()
    eventually(lambda: request.reset_code == ErrorCodes.CANCEL)


def test_a_flood_of_resets_ends_the_connection(client, http2_site, monkeypatch):
    monkeypatch.setattr(http2, "MAX_CONTROL_FRAMES", 20)
    for stream_id in range(1, 200, 2):
        client.state.send_headers(stream_id, client.build_fields(), end_stream=True)
        client.state.reset_stream(stream_id)
    client.flush()
    assert (client.await_goaway(), http2_site.log) == (ErrorCodes.ENHANCE_YOUR_CALM, [])


def test_stopping_lets_an_open_stream_finish_and_turns_away_a_new_one(proxy, client, http2_site):
    is_refused = threading.Event()

    def answer(peer, request):
        is_refused.wait(PATIENCE)
        peer.send(request.id, OK, b"finished")

    http2_site.answer = answer
    first = client.start()
    eventually(lambda: http2_site.log)
    stopped = proxy.start(proxy.proxy.stop(PATIENCE))
    eventually(lambda: proxy.proxy.is_stopping)
    assert get_refusal(client.ask()) == (503, "stopping")
    is_refused.set()
    assert client.finish(first).content == b"finished"
    assert (client.await_goaway(), len(http2_site.log)) == (ErrorCodes.NO_ERROR, 1)
    client.connection.close()
    stopped.result(PATIENCE / 2)
