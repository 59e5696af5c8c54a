"""Signs each request of a Twisted connection pool as it is about to be written."""

from collections.abc import Callable
from typing import Any

from twisted.internet.defer import Deferred
from twisted.internet.interfaces import IHandshakeListener
from twisted.protocols.tls import TLSMemoryBIOProtocol
from twisted.python.failure import Failure
from twisted.web.client import ResponseNeverReceived
from zope.interface import alsoProvides  # type: ignore[import-untyped]

from ucap.crawler.hop import Hop
from ucap.crawler.unsigned import make_missed_hook_error


def sign_requests(pool: Any, current: Callable[[], tuple[Hop, bool]]) -> None:
    """Patch a pool to sign each request.

    `current` returns the hop that is asking for a connection, and whether it connects without a proxy.
    """
    connect = pool.getConnection
    pool.retryAutomatically = False  # That would send the same id again.
    pool.getConnection = lambda *route: (
        connect(*route).addCallback(_after_handshake).addCallback(_Connection, *current())
    )


def _after_handshake(protocol: Any) -> Any:
    """Return the protocol, or a Deferred that fires with it once its TLS handshake is done.

    Twisted hands a connection over before the handshake, which can take longer than a signature lasts.
    """
    tls = protocol.transport
    is_encrypted = isinstance(tls, TLSMemoryBIOProtocol)
    if not is_encrypted or tls.getHandle().get_peer_finished():
        return protocol
    ready: Deferred[Any] = Deferred(lambda _: tls.abortConnection())
    listener, connection_lost = tls.wrappedProtocol, protocol.connectionLost

    def lost(reason: Failure) -> None:
        connection_lost(reason)
        if not ready.called:
            ready.errback(ResponseNeverReceived([reason]))  # type: ignore[no-untyped-call]

    protocol.connectionLost = lost
    listener.handshakeCompleted = lambda: None if ready.called else ready.callback(protocol)
    alsoProvides(listener, IHandshakeListener)
    return ready


class _Connection:
    """Wraps a Twisted HTTP connection, to sign its request and record the response."""

    def __init__(self, protocol: Any, hop: Hop, is_direct: bool) -> None:
        self._protocol = protocol
        self._hop = hop
        self._is_direct = is_direct

    def request(self, outgoing: Any) -> Any:
        hop, transport = self._hop, self._protocol.transport
        host = outgoing.headers.getRawHeaders("Host")[0]
        try:
            if hop.connect_url.scheme == "https" and not isinstance(transport, TLSMemoryBIOProtocol):
                raise make_missed_hook_error("Twisted")  # The handshake was not waited for.
            hop.local_address = transport.getHost().host if self._is_direct else None
            headers = hop.sign(outgoing.uri.decode(), host)
        except BaseException:
            transport.loseConnection()
            raise
        for name, value in {"Host": host, **headers}.items():
            outgoing.headers.setRawHeaders(name, [value])
        return self._protocol.request(outgoing).addCallback(self._answered)

    def _answered(self, response: Any) -> Any:
        retry_after = response.headers.getRawHeaders(b"Retry-After", [b""])[0]
        self._hop.record_response(int(response.code), retry_after.decode("latin-1"))
        return response
