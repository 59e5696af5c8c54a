"""The client of the fleet API."""

import gzip
import re
import ssl
import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypeVar
from uuid import UUID

import httpx
import msgspec

from ucap.addresses import is_loopback_host
from ucap.crawler.errors import PortalError
from ucap.freshness import get_retry_seconds
from ucap.turn_messages import TurnsReply, TurnsRequest
from ucap.urls import InvalidURL, parse_target
from ucap.wire import IngestReply, SyncReply, SyncRequest

MAX_RETRY_AFTER = 60  # A mistaken header must not stop a fleet's calls for long.

Reply = TypeVar("Reply")


class _Problem(msgspec.Struct):
    code: str | None = None
    detail: str = ""


@cache
def _get_user_agent() -> str:
    """Return the SDK's name and version, for the operator's list of instances.

    The SDK is shipped in either of two packages.
    """
    for package in ("ucap", "ucap-portal"):
        with suppress(PackageNotFoundError):
            return f"ucap/{version(package)}"
    return "ucap"


class PortalClient:
    """Calls the fleet API. Every failure is raised as a `PortalError`."""

    def __init__(self, url: str, token: str, ssl_context: ssl.SSLContext | None, timeout: float) -> None:
        try:
            target = parse_target(url)
        except InvalidURL as error:
            raise ValueError(f"The portal's URL is wrong. {error}") from None
        local = is_loopback_host(target.host)
        if not local and not target.url.startswith("https://"):
            raise ValueError("The portal's URL must start with https://, unless it is on loopback.")
        if not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise ValueError("The fleet token is empty, or has spaces or characters outside ASCII in it.")
        self.url = target.url.partition("?")[0].rstrip("/")
        self.token = token
        self.timeout = timeout
        if target.url.startswith("http://"):
            # Loading the trusted certificates takes longer than the rest of a start, and none is needed.
            ssl_context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._client = httpx.Client(
            base_url=f"{self.url}/fleet/v1",
            headers={"Authorization": f"Bearer {token}", "User-Agent": _get_user_agent()},
            verify=ssl_context or True,
            timeout=timeout,
            trust_env=not local,  # A proxy would see the token of a plain-HTTP portal.
        )

    def sync(self, request: SyncRequest) -> SyncReply:
        return self._post(
            "/sync", msgspec.json.encode(request), {"Content-Type": "application/json"}, SyncReply
        )

    def request_turns(self, request: TurnsRequest) -> TurnsReply:
        return self._post(
            "/turns", msgspec.json.encode(request), {"Content-Type": "application/json"}, TurnsReply
        )

    def send_records(self, key: str, lines: bytes) -> IngestReply:
        headers = {"Content-Type": "application/x-ndjson", "Content-Encoding": "gzip", "Idempotency-Key": key}
        return self._post("/records", gzip.compress(lines, compresslevel=1, mtime=0), headers, IngestReply)

    def release(self, instance: UUID, unshipped_since: datetime | None) -> None:
        query = {"unshipped_since": unshipped_since.isoformat()} if unshipped_since else None
        self._call("DELETE", f"/instances/{instance}", params=query)

    def close(self) -> None:
        self._client.close()

    def _post(self, path: str, body: bytes, headers: dict[str, str], reply_type: type[Reply]) -> Reply:
        response = self._call("POST", path, content=body, headers=headers)
        try:
            return msgspec.json.decode(response.content, type=reply_type)
        except msgspec.DecodeError as error:
            message = f"{self.url} did not answer as a UCAP portal does: {error}."
            raise PortalError(message, response.status_code) from None

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._client.request(method, path, **options)
        except httpx.HTTPError as error:
            raise PortalError(f"The portal at {self.url} could not be reached: {error}.") from error
        if response.is_success:
            return response
        try:
            problem = msgspec.json.decode(response.content, type=_Problem)
        except msgspec.DecodeError:
            problem = _Problem()
        status, wait = response.status_code, get_retry_seconds(response.headers, time.time())
        summary = "refused the fleet token" if status == 401 else f"answered {status}"
        raise PortalError(
            f"The portal at {self.url} {summary}. {problem.detail}".rstrip(),
            status,
            problem.code,
            min(wait, MAX_RETRY_AFTER),
        )
