"""Atomic rate limits, counted in Redis or, when embedded, in this process."""

import math
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_network

from django.conf import settings
from limits.storage import MemoryStorage, RedisStorage, Storage

from apps.core.circuit_breaker import redis_breaker
from apps.core.problems import RateLimited

MINUTE, HOUR, DAY = 60, 3600, 86400

# The library's memory counter can lose a window's first hits to another thread.
_memory_lock = threading.Lock()
_window_ends: dict[str, float] = {}
_WINDOWS_REMEMBERED = 10_000


@dataclass(frozen=True)
class Limit:
    name: str
    amount: int
    seconds: int

    @property
    def allowed(self) -> int:
        return max(1, round(self.amount * settings.UCAP_RATE_LIMIT_FACTOR))

    def count(self, subject: object) -> "Usage":
        key = f"{self.name}/{subject}"
        with nullcontext() if settings.UCAP_REDIS_URL else _memory_lock:
            used = storage().incr(key, self.seconds)
            # A window's end does not move, so it is fetched once, which saves a round trip on other calls.
            resets_at = _window_ends.get(key, 0)
            if used == 1 or resets_at <= time.time():
                if len(_window_ends) >= _WINDOWS_REMEMBERED:
                    _window_ends.clear()
                resets_at = _window_ends[key] = storage().get_expiry(key)
        return Usage(self, used, max(1, math.ceil(resets_at - time.time())))


@dataclass(frozen=True)
class Usage:
    limit: Limit
    used: int
    resets_in: int

    @property
    def excess(self) -> int:
        return max(0, self.used - self.limit.allowed)

    @property
    def headers(self) -> dict[str, str]:
        name, allowed = self.limit.name, self.limit.allowed
        return {
            "RateLimit-Policy": f'"{name}";q={allowed};w={self.limit.seconds}',
            "RateLimit": f'"{name}";r={max(0, allowed - self.used)};t={self.resets_in}',
        }

    def enforce(self) -> None:
        if self.excess:
            limit = self.limit
            problem = RateLimited(
                f"The {limit.name} limit is {limit.allowed} in {limit.seconds} seconds. "
                f"Try again in {self.resets_in} seconds.",
                retry_after=self.resets_in,
            )
            problem.headers |= self.headers
            raise problem


def subscriber(address: str | None) -> str:
    """What to count an address under: one IPv6 customer holds a whole /64."""
    return str(ip_network((address, 64), strict=False)) if address and ":" in address else str(address)


class _Redis(RedisStorage):
    """Fails at once while Redis is known not to answer. Every call is counted, so every thread would wait."""

    def incr(self, key: str, expiry: int, amount: int = 1) -> int:
        with redis_breaker.attempt():
            return super().incr(key, expiry, amount)


@cache
def storage() -> Storage:
    if not settings.UCAP_REDIS_URL:
        return MemoryStorage()
    return _Redis(
        settings.UCAP_REDIS_URL,
        key_prefix="ucap",
        wrap_exceptions=True,
        socket_timeout=2,
        socket_connect_timeout=2,
    )
