"""Atomic rate limits, counted in Redis or, when embedded, in this process."""

import math
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network
from typing import Any

import redis
from django.conf import settings
from limits.storage import MemoryStorage, RedisStorage, Storage
from redis.exceptions import NoScriptError

from apps.core.circuit_breaker import redis_breaker
from apps.core.problems import RateLimited
from apps.core.templatetags.portal import seconds

MINUTE, HOUR, DAY = 60, 3600, 86400

# The library's memory counter can lose a window's first hits to another thread.
_memory_lock = threading.Lock()
_window_ends: dict[str, float] = {}
_WINDOWS_REMEMBERED = 10_000


@dataclass(frozen=True)
class Limit:
    """A number of uses for each subject in a fixed window of seconds."""

    name: str
    amount: int
    seconds: int

    @property
    def allowed(self) -> int:
        return max(1, round(self.amount * settings.UCAP_RATE_LIMIT_FACTOR))

    def increment(self, subject: object) -> "Usage":
        """Count one use. Call `enforce` on the result to refuse a use over the limit."""
        key = f"{self.name}/{subject}"
        with nullcontext() if settings.UCAP_REDIS_URL else _memory_lock:
            used = get_storage().incr(key, self.seconds)
            # A window's end does not move, so it is fetched once, which saves a round trip on other calls.
            resets_at = _window_ends.get(key, 0)
            if used == 1 or resets_at <= time.time():
                if len(_window_ends) >= _WINDOWS_REMEMBERED:
                    _window_ends.clear()
                resets_at = _window_ends[key] = get_storage().get_expiry(key)
        return Usage(self, used, max(1, math.ceil(resets_at - time.time())))


@dataclass(frozen=True)
class Usage:
    """How much of a limit one subject has used in the current window."""

    limit: Limit
    used: int
    resets_in: int

    @property
    def over_limit_by(self) -> int:
        return max(0, self.used - self.limit.allowed)

    @property
    def headers(self) -> dict[str, str]:
        name, allowed = self.limit.name, self.limit.allowed
        return {
            "RateLimit-Policy": f'"{name}";q={allowed};w={self.limit.seconds}',
            "RateLimit": f'"{name}";r={max(0, allowed - self.used)};t={self.resets_in}',
        }

    def enforce(self) -> None:
        """Raise `RateLimited` if the limit is exceeded."""
        if self.over_limit_by:
            limit = self.limit
            wait = self.resets_in if self.resets_in < MINUTE else math.ceil(self.resets_in / MINUTE) * MINUTE
            problem = RateLimited(
                f"The {limit.name} limit is {limit.allowed} in {seconds(limit.seconds)}. "
                f"Try again in {seconds(wait)}.",
                retry_after=self.resets_in,
            )
            problem.headers |= self.headers
            raise problem


def address_key(address: str | None) -> str:
    """Return the rate-limit key of an IP address. For IPv6 it is the /64, which one customer holds."""
    return str(ip_network((address, 64), strict=False)) if address and ":" in address else str(address)


class _Redis(RedisStorage):
    """Counts over a connection that each thread keeps: borrowing one costs more than the command."""

    def __init__(self, uri: str, **options: Any) -> None:
        super().__init__(uri, **options)
        self._kept = threading.local()

    def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        with redis_breaker.attempt():
            return self._increment(key, expiry, amount)

    def _increment(self, key: str, expiry: int, amount: int) -> int:
        if not hasattr(self._kept, "connection"):
            pool = self.get_connection().connection_pool  # type: ignore[attr-defined]
            self._kept.connection = pool.connection_class(**pool.connection_kwargs)
        connection = self._kept.connection
        try:
            connection.send_command(
                "EVALSHA", self.lua_incr_expire.sha, 1, self.prefixed_key(key), expiry, amount
            )
            return int(connection.read_response())
        except (redis.ConnectionError, NoScriptError):
            # Redis may only have restarted. The library's way reconnects, and loads the script again.
            return super().incr(key, expiry, amount)


@cache
def get_storage() -> Storage:
    if not settings.UCAP_REDIS_URL:
        return MemoryStorage()
    return _Redis(
        settings.UCAP_REDIS_URL,
        key_prefix="ucap",
        wrap_exceptions=True,
        socket_timeout=2,
        socket_connect_timeout=2,
    )
