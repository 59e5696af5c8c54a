"""When each periodic job last finished. This is kept in Redis or, when embedded, in this process."""

import math
import time
from functools import cache
from typing import Any

from django.conf import settings
from redis import Redis

from apps.core.circuit_breaker import redis_breaker

FIRST = "first"
_KEY = "ucap:finished"

_finished_here: dict[str, float] = {}


def claim_period(name: str, interval: float) -> bool:
    """Return True to only one caller in each period of a job, since every worker runs a scheduler."""
    if not settings.UCAP_REDIS_URL:
        return True
    key = f"ucap:turn:{name}:{time.time() // interval:.0f}"
    # Kept past its period, for a worker whose clock is behind.
    return bool(_redis().set(key, 1, nx=True, ex=math.ceil(interval) + 60))


def record_finished(name: str) -> None:
    """Record that a job has just finished."""
    now = time.time()
    if settings.UCAP_REDIS_URL:
        _redis().pipeline(transaction=False).hsetnx(_KEY, FIRST, now).hset(_KEY, name, now).execute()
    else:
        _finished_here.setdefault(FIRST, now)
        _finished_here[name] = now


def last_finished() -> dict[str, float]:
    """Return the Unix time at which each job last finished. `FIRST` maps to when recording began."""
    if not settings.UCAP_REDIS_URL:
        return dict(_finished_here)
    with redis_breaker.attempt():
        return {name: float(at) for name, at in _redis().hgetall(_KEY).items()}


def get_or_set_start_time() -> float:
    """Return when heartbeats were first recorded. If none has been, as when no worker runs, record now."""
    if not settings.UCAP_REDIS_URL:
        return _finished_here.setdefault(FIRST, time.time())
    with redis_breaker.attempt():
        _redis().hsetnx(_KEY, FIRST, time.time())
    return last_finished().get(FIRST, time.time())


@cache
def _redis() -> Any:
    url = str(settings.UCAP_REDIS_URL)
    return Redis.from_url(url, decode_responses=True, socket_timeout=2, socket_connect_timeout=2)
