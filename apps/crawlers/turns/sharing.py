"""Answers an instance's call for turns, and passes its pauses on to the rest of its class."""

import time
from functools import cache, lru_cache, partial

from django.conf import settings
from msgspec.structs import replace

from apps.core.hooks import load_hook
from apps.crawlers import instances
from apps.crawlers.models import CrawlerClass
from apps.crawlers.turns import allocation
from apps.crawlers.turns.memory_store import MemoryStore
from apps.crawlers.turns.redis_store import RedisStore
from apps.crawlers.turns.stores import PausePage, Store
from ucap.turn_messages import FIRST_PAUSE_CURSOR, LimitRate, TurnsReply, TurnsRequest

RECOUNT_SECONDS = 5

# Made at import, because limits get no turns for the first seconds of a store's life.
_memory_store = MemoryStore()


def reserve_turns(crawler_class: CrawlerClass, call: TurnsRequest) -> TurnsReply:
    """Store the call's pauses, and reserve the turns that it asks for."""
    store, name = get_store(), crawler_class.name
    # Counted first: the time between a reservation and its reply is lost from the turn.
    count = _count_instances(crawler_class.pk, int(time.monotonic() // RECOUNT_SECONDS))
    call = _number_limits_by_counter(call)
    if call.pauses:
        store.add_pauses(name, call.pauses)
    grants, epoch = store.reserve(allocation.list_keys(name, call), partial(allocation.allocate, name, call))
    return TurnsReply(grants, epoch, allocation.VALID_SECONDS, count)


def list_pauses(crawler_class: CrawlerClass, cursor: str | None) -> PausePage:
    """Return the pauses that the class's instances have reported since the cursor."""
    if cursor is None or not crawler_class.backs_off:
        return PausePage([], cursor or FIRST_PAUSE_CURSOR)
    return get_store().list_pauses(crawler_class.name, cursor)


def get_store() -> Store:
    return _connect(settings.UCAP_REDIS_URL) if settings.UCAP_REDIS_URL else _memory_store


def _number_limits_by_counter(call: TurnsRequest) -> TurnsRequest:
    """Return the call with one number, and so one schedule, for limits that count their requests together."""
    if not (policies := {limit.policy for request in call.requests for limit in request.limits}):
        return call
    numbers = load_hook("LIMIT_COUNTERS_HOOK")(policies)

    def renumber(limit: LimitRate) -> LimitRate:
        return replace(limit, policy=numbers.get(limit.policy, limit.policy))

    requests = [replace(request, limits=tuple(map(renumber, request.limits))) for request in call.requests]
    return replace(call, requests=requests)


@cache
def _connect(url: str) -> RedisStore:
    return RedisStore(url)


@lru_cache(maxsize=256)
def _count_instances(class_id: int, period: int) -> int:
    """Return how many of the class's instances hold a lease. The cache keeps it for one `period`."""
    return max(1, instances.list_leased().filter(token__crawler_class=class_id).count())
