"""Sends API calls to one service, with retries that cannot repeat a write."""

import random
import time
from collections.abc import Callable
from typing import Any, TypeVar
from uuid import uuid4

import msgspec

from ucap.client.discovery import Service, get_origin
from ucap.client.errors import APIError, ClientError
from ucap.client.models import Problem
from ucap.fetch import Fetched, FetchError, FetchFailure
from ucap.freshness import get_retry_seconds
from ucap.keys import PrivateKey
from ucap.possession import sign_call
from ucap.urls import InvalidURL, parse_target

TRIES = 5
FIRST_WAIT = 0.5
LONGEST_WAIT = 90  # Outlasts a per-minute rate limit. A longer Retry-After is raised to the caller.
CALL_SECONDS = 30
MAX_REPLY_BYTES = 32 * 1024 * 1024  # a thousand records with the longest URLs

_TEMPORARY_STATUSES = (408, 429, 500, 502, 503, 504)
_TEMPORARY_FAILURES = (FetchFailure.TIMEOUT, FetchFailure.CONNECTION_FAILED, FetchFailure.LOOKUP_FAILED)

Reply = TypeVar("Reply")


class RetryingSender:
    def __init__(self, service: Service, sleep: Callable[[float], None]) -> None:
        self._fetcher = service.fetcher
        self._origins = {get_origin(service.base), get_origin(service.authorization_endpoint)}
        self._sleep = sleep

    def send(
        self,
        method: str,
        url: str,
        body: object = None,
        *,
        bearer: str | None,
        key: PrivateKey | None = None,
        idempotency_key: str | None = None,
    ) -> Fetched:
        """Return a successful response, or raise `ClientError`. All tries share one `Idempotency-Key`."""
        url = self._clean_url(url)
        try:
            content = b"" if body is None else msgspec.json.encode(body)
        except UnicodeEncodeError:
            raise ClientError("Some of the text is not UTF-8, so nothing was sent.") from None
        headers = {"Accept": "application/json, application/problem+json", "User-Agent": "ucap/0.2"}
        if bearer:
            headers["Authorization"] = f"Bearer {_clean_header_value(bearer, 'token')}"
        if content:
            headers["Content-Type"] = "application/json"
        if method != "GET":
            headers["Idempotency-Key"] = _clean_header_value(
                idempotency_key or str(uuid4()), "idempotency key"
            )
        error: ClientError
        for tried in range(1, TRIES + 1):
            proof = sign_call(key, method, url, headers, content) if key and bearer else {}
            wait = FIRST_WAIT * 2**tried * random.uniform(0.25, 0.5)  # noqa: S311
            try:
                response = self._fetcher.fetch(
                    url,
                    method=method,
                    headers=headers | proof,
                    body=None if method == "GET" else content,
                    timeout=CALL_SECONDS,
                    max_bytes=MAX_REPLY_BYTES,
                )
            except FetchError as failure:
                error, can_retry = ClientError(str(failure)), failure.reason in _TEMPORARY_FAILURES
            else:
                if 200 <= response.status < 300:
                    return response
                error = _build_api_error(response)
                wait = max(wait, error.retry_after)
                # A 409 to a repeat may only mean that the first try is still running.
                is_running = response.status == 409 and (tried > 1 or error.retry_after > 0)
                can_retry = (response.status in _TEMPORARY_STATUSES or is_running) and wait <= LONGEST_WAIT
            if not can_retry or tried == TRIES:
                break
            self._sleep(wait)
        raise error

    def _clean_url(self, url: str) -> str:
        """Return the URL normalised, or raise if it is not the service's, so that no link leaks a token."""
        try:
            if get_origin(url) in self._origins:
                return parse_target(url).url
        except InvalidURL:
            pass
        raise ClientError(f"The service pointed to {url!r}, which is not its own. That was not followed.")


def decode(response: Fetched, reply_type: type[Reply]) -> Reply:
    """Decode a JSON response as this type, or raise `ClientError`."""
    try:
        return msgspec.json.decode(response.body, type=reply_type)
    except (ValueError, RecursionError) as error:
        raise ClientError(f"The service did not answer as UCAP prescribes: {error}.") from None


def omit_none(**members: Any) -> dict[str, Any]:
    return {name: value for name, value in members.items() if value is not None}


def _clean_header_value(text: str, what: str) -> str:
    if not (text.isascii() and text.isprintable()):
        raise ClientError(f"The {what} holds characters that cannot be sent.")
    return text.strip()


def _build_api_error(response: Fetched) -> APIError:
    try:
        problem = decode(response, Problem)
    except ClientError:
        problem = Problem()
    wait = get_retry_seconds(response.headers, time.time())
    field_errors = [
        f"{field_error.pointer.lstrip('#/')}: {field_error.detail}" for field_error in problem.errors
    ]
    parts = [f"The service answered {response.status}.", *(field_errors or [problem.detail or problem.title])]
    if wait:
        parts.append(f"Try again in {wait:.0f} s.")
    return APIError(" ".join(parts).strip(), response.status, problem.code, wait)
