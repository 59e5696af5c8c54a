"""Fetches URLs from untrusted input, with protection against server-side request forgery."""

import ssl
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from enum import StrEnum
from functools import cache, partial
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import NamedTuple

import httpcore
import httpx

from ucap.addresses import Address, is_allowed_address
from ucap.deadline import Deadline, DeadlineStream
from ucap.resolver import find_addresses
from ucap.urls import InvalidURL, parse_target

MAX_ADDRESSES = 4  # Each one tried gets a share of the time.

Network = str | IPv4Network | IPv6Network
Resolve = Callable[[str, float], Sequence[str]]
"""Takes `(host, timeout)`. Returns addresses (none for an unknown name), or raises `OSError`."""
Connect = Callable[[str, int, float], httpcore.NetworkStream]
"""Takes `(address, port, timeout)`, and returns an open TCP stream."""


class FetchFailure(StrEnum):
    INVALID_URL = "invalid_url"
    NO_SUCH_NAME = "no_such_name"
    LOOKUP_FAILED = "lookup_failed"
    REFUSED_ADDRESS = "refused_address"
    TIMEOUT = "timeout"
    BAD_CERTIFICATE = "bad_certificate"
    CONNECTION_FAILED = "connection_failed"
    TOO_LARGE = "too_large"


class FetchError(Exception):
    """A failed fetch. The message names no resolved address, so it is safe to show to users."""

    def __init__(self, reason: FetchFailure, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Fetched(NamedTuple):
    """A response, with its whole body."""

    status: int
    headers: httpx.Headers
    body: bytes


class Fetcher:
    """Requests HTTPS URLs at public addresses. It follows no redirect and uses no proxy. Thread-safe.

    `local` is for trials: it also allows loopback, and there alone plain HTTP.
    """

    def __init__(
        self,
        *,
        nameservers: Sequence[tuple[str, int]] = (),
        trusted_networks: Iterable[Network] = (),
        ssl_context: ssl.SSLContext | None = None,
        resolve: Resolve | None = None,
        connect: Connect | None = None,
        local: bool = False,
    ) -> None:
        self.local = local
        self._trusted = [ip_network(network) for network in trusted_networks]
        self._ssl_context = ssl_context
        self._resolve = partial(find_addresses, nameservers) if resolve is None else resolve
        self._connect = httpcore.SyncBackend().connect_tcp if connect is None else connect

    def fetch(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        timeout: float = 10.0,
        max_bytes: int = 64 * 1024,
        read_body: bool = True,
    ) -> Fetched:
        """Send a request and return the response, whatever its status. Raises `FetchError`.

        `timeout` covers everything from the DNS lookup to the last byte. Without `read_body`, the connection
        is closed after the headers, and the body is empty.
        """
        address = _parse_url(url, self.local)
        host, port = address.host.decode().strip("[]"), address.origin.port
        secure = address.scheme == b"https"
        fields = httpx.Headers({"Host": "", "User-Agent": "ucap", "Accept-Encoding": "identity"})
        fields.update(headers)
        fields["Host"] = address.host.decode() + (f":{port}" if address.port else "")
        deadline = Deadline(timeout)
        with (
            _translate_errors(host, timeout),
            closing(self._open_connection(host, port, secure, deadline)) as stream,
        ):
            if secure:
                stream.start_tls(self._ssl_context or _default_ssl_context(), host.rstrip("."))
            connection = httpcore.HTTP11Connection(address.origin, stream)
            with connection.stream(method, address, headers=fields.raw, content=body) as response:
                received = bytearray()
                for chunk in response.iter_stream() if read_body else ():
                    received += chunk
                    if len(received) > max_bytes:
                        raise FetchError(FetchFailure.TOO_LARGE, f"{host} sent more than {max_bytes} bytes.")
                return Fetched(response.status, httpx.Headers(response.headers), bytes(received))

    def _open_connection(self, host: str, port: int, secure: bool, deadline: Deadline) -> DeadlineStream:
        """Connect to the first of the host's allowed addresses that accepts."""
        permitted = [
            str(found) for found in self._addresses(host, deadline) if self._is_allowed(found, secure)
        ]
        if not permitted:
            where = "a public address" if secure else "a loopback address, so it needs HTTPS"
            raise FetchError(FetchFailure.REFUSED_ADDRESS, f"{host} is not at {where}.")
        *first, last = permitted[:MAX_ADDRESSES]
        for tried, address in enumerate(first):
            share = deadline.remaining() / (len(first) + 1 - tried)
            try:
                return DeadlineStream(self._connect(address, port, share), deadline)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return DeadlineStream(self._connect(last, port, deadline.remaining()), deadline)

    def _addresses(self, host: str, deadline: Deadline) -> list[Address]:
        try:
            return [ip_address(host)]
        except ValueError:
            pass
        try:
            found = self._resolve(host, deadline.remaining())
        except TimeoutError:
            raise
        except OSError as error:
            raise FetchError(FetchFailure.LOOKUP_FAILED, f"The DNS lookup of {host} failed.") from error
        if not found:
            raise FetchError(FetchFailure.NO_SUCH_NAME, f"{host} has no address in the DNS.")
        return [ip_address(address) for address in found]

    def _is_allowed(self, address: Address, secure: bool) -> bool:
        if self.local and address.is_loopback:
            return True
        return secure and is_allowed_address(address, self._trusted)


def _parse_url(url: str, allow_plain: bool) -> httpcore.URL:
    try:
        target = parse_target(url)
    except InvalidURL as error:
        raise FetchError(FetchFailure.INVALID_URL, str(error)) from None
    scheme = target.url.partition(":")[0]
    if scheme != "https" and not allow_plain:
        raise FetchError(FetchFailure.INVALID_URL, "The URL must start with https://.")
    port = target.origin.partition("://")[2].removeprefix(target.host).lstrip(":")
    return httpcore.URL(
        scheme=scheme, host=target.host, port=int(port) if port else None, target=target.request_target
    )


@cache
def _default_ssl_context() -> ssl.SSLContext:
    return httpcore.default_ssl_context()


@contextmanager
def _translate_errors(host: str, timeout: float) -> Iterator[None]:
    """Turn network errors into a `FetchError` with a message for users."""
    try:
        yield
    except (TimeoutError, httpcore.TimeoutException) as error:
        raise FetchError(FetchFailure.TIMEOUT, f"{host} did not answer within {timeout:g} s.") from error
    except (OSError, httpcore.NetworkError, httpcore.RemoteProtocolError) as error:
        if isinstance(cause := error.__cause__, ssl.SSLCertVerificationError):
            message = f"The certificate of {host} was refused: {cause.verify_message.rstrip('.')}."
            raise FetchError(FetchFailure.BAD_CERTIFICATE, message) from error
        message = f"The connection to {host} failed, or it did not answer in HTTPS."
        raise FetchError(FetchFailure.CONNECTION_FAILED, message) from error
