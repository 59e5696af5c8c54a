"""Keeps schedules and pauses in Redis, for all of the portal's processes."""

import math
from typing import Any

import msgspec
from redis import Redis, WatchError

from apps.core.circuit_breaker import redis_breaker
from apps.crawlers.turns.allocation import Schedule, Snapshot
from apps.crawlers.turns.stores import KEPT_PAUSES, Allocate, Allocation, PausePage, list_unfinished
from ucap.turn_messages import MAX_SECONDS, Pause

# A try fails only when another node's succeeds, so this many in a row means that the portal is overloaded.
MAX_TRIES = 50


class _Epoch(msgspec.Struct):
    server: str
    started_at: float


class RedisStore:
    """Uses Redis's clock, so that the nodes' clocks need not agree."""

    _EPOCH_KEY = "ucap:turns:epoch"

    def __init__(self, url: str) -> None:
        self._redis: Any = Redis.from_url(url, socket_timeout=2, socket_connect_timeout=2)

    def reserve(self, keys: list[str], allocate: Allocate) -> Allocation:
        names = {key: f"ucap:turns:{key}" for key in keys}
        with redis_breaker.attempt():
            for _ in range(MAX_TRIES):
                try:
                    with self._redis.pipeline() as transaction:
                        return self._try_to_reserve(transaction, names, allocate)
                except WatchError:
                    continue
        raise WatchError("Other nodes kept changing the same schedules.")

    def add_pauses(self, crawler_class: str, pauses: list[Pause]) -> None:
        name = f"ucap:pauses:{crawler_class}"
        with redis_breaker.attempt(), self._redis.pipeline() as transaction:
            for pause in pauses:
                transaction.xadd(name, {"pause": msgspec.json.encode(pause)}, maxlen=KEPT_PAUSES)
            transaction.expire(name, int(MAX_SECONDS)).execute()

    def list_pauses(self, crawler_class: str, cursor: str) -> PausePage:
        milliseconds, _, sequence = cursor.partition("-")
        with redis_breaker.attempt():
            entries = self._redis.xrange(
                f"ucap:pauses:{crawler_class}", f"{milliseconds}-{int(sequence) + 1}"
            )
            if not entries:
                return PausePage([], cursor)
            now = _to_seconds(self._redis.time())
        # An entry's id starts with the time at which it was added, in milliseconds.
        dated = [
            (int(entry_id.partition(b"-")[0]) / 1000, msgspec.json.decode(fields[b"pause"], type=Pause))
            for entry_id, fields in entries
        ]
        return PausePage(list_unfinished(dated, now), entries[-1][0].decode())

    def _try_to_reserve(self, transaction: Any, names: dict[str, str], allocate: Allocate) -> Allocation:
        transaction.watch(self._EPOCH_KEY, *names.values())
        stored_epoch, *values = transaction.mget(self._EPOCH_KEY, *names.values())
        # A restart or a failover can bring back older schedules, and an eviction can delete any one.
        info = transaction.info("server") | transaction.info("stats")
        server, now = f"{info['run_id']}-{info['evicted_keys']}", _to_seconds(transaction.time())
        transaction.multi()
        epoch = stored_epoch and msgspec.json.decode(stored_epoch, type=_Epoch)
        if not epoch or epoch.server != server:
            epoch = _Epoch(server, now)
            transaction.set(self._EPOCH_KEY, msgspec.json.encode(epoch))
        schedules = {
            key: msgspec.msgpack.decode(value, type=Schedule)
            for key, value in zip(names, values, strict=True)
            if value
        }
        grants = allocate(Snapshot(schedules, now, epoch.started_at))
        for key, schedule in schedules.items():
            transaction.set(
                names[key], msgspec.msgpack.encode(schedule), ex=math.ceil(schedule.expires_at - now)
            )
        transaction.execute()
        return Allocation(grants, f"{epoch.started_at:.6f}")


def _to_seconds(redis_time: tuple[int, int]) -> float:
    return redis_time[0] + redis_time[1] / 1e6
