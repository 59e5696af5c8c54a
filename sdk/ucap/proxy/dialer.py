"""Opens connections to sites: only to allowed addresses, with verified TLS, and perhaps through a proxy."""

import asyncio
import base64
import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import NamedTuple
from urllib.parse import unquote_to_bytes, urlsplit

from ucap.addresses import is_allowed_address, is_public
from ucap.crawler.clock import uptime
from ucap.proxy.connection import Connection
from ucap.proxy.messages import encode_request
from ucap.proxy.refusals import Refusal
from ucap.proxy.targets import Origin, parse_origin

CONNECT_SECONDS = 30.0
NEXT_ADDRESS_SECONDS = 3.0  # An address gets this long while there are others to try.
DNS_CACHE_SECONDS = 30.0
DNS_CACHE_HOSTS = 4096

Resolver = Callable[[str], Awaitable[list[str]]]
Connector = Callable[[str, int], Awaitable[Connection]]

# The loop's own few threads would let a handful of dead name servers hold up every site.
_resolver_threads = ThreadPoolExecutor(64, "ucap-dns")


class UpstreamProxy(NamedTuple):
    origin: Origin
    headers: dict[str, str]

    @classmethod
    def parse(cls, url: str) -> "UpstreamProxy":
        """Parse `http[s]://[user:password@]host[:port]`. The error never repeats the password."""
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            if parts.scheme not in ("http", "https"):
                raise ValueError
            userinfo, _, authority = parts.netloc.rpartition("@")
            origin = parse_origin(parts.scheme, authority)
        except (ValueError, Refusal):
            raise ValueError("Give it as http://HOST:PORT or https://USER:PASSWORD@HOST:PORT.") from None
        user, _, password = userinfo.partition(":")
        credentials = base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
        return cls(origin, {"Proxy-Authorization": f"Basic {credentials}"} if userinfo else {})


class SiteConnection(NamedTuple):
    origin: Origin
    connection: Connection
    public_address: str | None  # Ours, as the site sees it. None behind NAT or a proxy.
    forwarder: UpstreamProxy | None  # The proxy that reads each request, for plain HTTP.


async def resolve_with_system(host: str) -> list[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _resolver_threads, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


async def connect_with_tcp(address: str, port: int) -> Connection:
    loop = asyncio.get_running_loop()
    return (await loop.create_connection(Connection, address, port))[1]


class Dialer:
    """Makes every connection that the proxy opens, those for robots.txt among them."""

    def __init__(
        self,
        ssl_context: ssl.SSLContext,
        allowed_networks: Sequence[IPv4Network | IPv6Network] = (),
        upstream_proxy: UpstreamProxy | None = None,
        *,
        http2_ssl_context: ssl.SSLContext | None = None,
        resolve: Resolver = resolve_with_system,
        connect: Connector = connect_with_tcp,
    ) -> None:
        """`http2_ssl_context` also offers HTTP/2. `ssl` can set that only for a whole context."""
        self._ssl_context = ssl_context
        self._http2_ssl_context = http2_ssl_context or ssl_context
        self._allowed_networks = allowed_networks
        self._proxy = upstream_proxy
        self._resolve, self._connect = resolve, connect
        self._dns_cache: dict[str, tuple[float, list[str]]] = {}

    async def find_addresses(self, origin: Origin) -> list[str]:
        """Return the site's addresses that may be connected to, or raise `Refusal` if it has only others."""
        try:
            addresses = await self._look_up(origin.host)
        except socket.gaierror:
            if self._proxy:  # A network that has a proxy often has no outside DNS.
                return []
            raise
        allowed = [each for each in addresses if is_allowed_address(ip_address(each), self._allowed_networks)]
        # An upstream proxy chooses among the addresses itself, so then all of them must be allowed.
        if not allowed or (self._proxy and allowed != addresses):
            detail = f"{origin.host} is not at a public address. To crawl it, use --allow-network."
            raise Refusal("private_address", detail)
        return allowed

    async def open(self, origin: Origin, *, offers_http2: bool) -> SiteConnection:
        ssl_context = self._http2_ssl_context if offers_http2 else self._ssl_context
        async with asyncio.timeout(CONNECT_SECONDS):
            addresses, proxy = await self.find_addresses(origin), self._proxy
            if proxy:
                connection = await self._connect_to_any(await self._look_up(proxy.origin.host), proxy.origin)
            else:
                connection = await self._connect_to_any(addresses, origin)
            try:
                own_address = None if proxy else connection.local_address
                if proxy and proxy.origin.scheme == "https":
                    await connection.start_tls(self._ssl_context, proxy.origin.host)
                if proxy and origin.scheme == "https":
                    await _open_tunnel(connection, origin, proxy)
                if origin.scheme == "https":
                    await connection.start_tls(ssl_context, origin.host)
            except BaseException:
                connection.abort()
                raise
        public_address = own_address if own_address and is_public(ip_address(own_address)) else None
        return SiteConnection(origin, connection, public_address, proxy if origin.scheme == "http" else None)

    async def _look_up(self, host: str) -> list[str]:
        with suppress(ValueError):
            return [str(ip_address(host))]
        expires, addresses = self._dns_cache.get(host, (0.0, []))
        if expires <= uptime():
            addresses = await self._resolve(host)
            if len(self._dns_cache) >= DNS_CACHE_HOSTS:
                self._dns_cache.clear()
            self._dns_cache[host] = uptime() + DNS_CACHE_SECONDS, addresses
        return addresses

    async def _connect_to_any(self, addresses: list[str], origin: Origin) -> Connection:
        for address in addresses[:-1]:
            with suppress(OSError):
                async with asyncio.timeout(NEXT_ADDRESS_SECONDS):
                    return await self._connect(address, origin.port)
        return await self._connect(addresses[-1], origin.port)


async def _open_tunnel(connection: Connection, origin: Origin, proxy: UpstreamProxy) -> None:
    fields = {"Host": origin.host_and_port, **proxy.headers}
    headers = [(name.encode(), value.encode()) for name, value in fields.items()]
    connection.write(encode_request(b"CONNECT", origin.host_and_port, headers))
    if not 200 <= (status := (await connection.read_response(b"CONNECT")).status) < 300:
        raise Refusal("unreachable", f"The upstream proxy answered {status} to CONNECT.")
