"""Keeps a paused site's requests in Scrapy's scheduler, where they block no others and JOBDIR saves them."""

import hashlib
import logging
from dataclasses import dataclass
from typing import Any, Self
from weakref import WeakSet

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.pqueues import ScrapyPriorityQueue
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler, load_object

from ucap.crawler.clock import uptime
from ucap.crawler.errors import HostPaused, RobotsUnavailable

# The longest wait for a host in the downloader. An idle engine asks its scheduler this often, so requests
# are released this long before their pause ends.
DOWNLOADER_WAIT = 5.0
GIVE_UP_SECONDS = 3600.0  # Or one dead site would keep a crawl from ever ending.
GIVE_UP_PAUSES = 3  # in a row, so that a site is tried again after one long Retry-After
MOVES_PER_POP = 100  # Moving a long queue at once would block the event loop.
INNER_QUEUE_SETTING = "UCAP_PRIORITY_QUEUE"

logger = logging.getLogger("ucap")


class Postponed(IgnoreRequest):
    """The download handler did not send the request, which must go back to the scheduler."""


@dataclass(slots=True)
class _Pause:
    since: float
    until: float
    count: int = 0
    given_up: bool = False


class PauseMiddleware:
    """Reschedules postponed requests, and remembers which origins are paused."""

    def __init__(self, give_up_seconds: float) -> None:
        self.has_queue = False  # A custom SCHEDULER may not use `PriorityQueue`.
        self.dequeued: WeakSet[Request] = WeakSet()
        self._give_up_seconds = give_up_seconds
        self._pauses: dict[str, _Pause] = {}

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler.settings.getfloat("UCAP_GIVE_UP_SECONDS", GIVE_UP_SECONDS))

    @classmethod
    def get_installed(cls, crawler: Crawler) -> Self:
        """Return the crawler's instance of this middleware."""
        if (middleware := crawler.get_downloader_middleware(cls)) is None:
            raise ValueError(f"Another add-on has removed {cls.__name__} from DOWNLOADER_MIDDLEWARES.")
        return middleware

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, Postponed):
            return request.replace(meta={**request.meta, "skip_dupefilter_once": True})
        return None

    def is_paused(self, origin: str) -> bool:
        pause = self._pauses.get(origin)
        return pause is not None and pause.until > uptime()

    def pause(self, origin: str, refusal: HostPaused) -> bool:
        """Pause the origin's requests. Return False if it has been failing for too long to wait."""
        now, pause = uptime(), self._pauses.get(origin)
        if pause is None or now - pause.until > max(self._give_up_seconds, GIVE_UP_SECONDS):
            pause = self._pauses[origin] = _Pause(now, now)
            # A long Crawl-delay pauses a site after each page, which is not worth a warning.
            level = logging.WARNING if refusal.retry_after > 30 else logging.DEBUG
            logger.log(level, "Requests to %s are waiting. %s", origin, refusal)
        if pause.until > now:  # This request had left the queue before the pause was known.
            return True
        pause.count += 1
        if pause.count >= GIVE_UP_PAUSES and now - pause.since >= self._give_up_seconds:
            if not pause.given_up:
                logger.error("Giving up on %s, which has outlasted UCAP_GIVE_UP_SECONDS. %s", origin, refusal)
            pause.until, pause.given_up = now, True
            return False
        early = 0 if isinstance(refusal, RobotsUnavailable) else DOWNLOADER_WAIT
        pause.until = now + refusal.retry_after - early
        return True

    def record_response(self, origin: str, status: int) -> None:
        """Reset the origin's count of pauses once it works again."""
        if status >= 500 or status == 429 or not (pause := self._pauses.pop(origin, None)):
            return
        if pause.until > (now := uptime()):
            self._pauses[origin] = _Pause(now, pause.until)


class PriorityQueue:
    """Wraps the project's SCHEDULER_PRIORITY_QUEUE, and adds a queue for each paused origin."""

    def __init__(
        self, crawler: Crawler, downstream_queue_cls: Any, key: str, startprios: Any = (), **options: Any
    ) -> None:
        self.changed = False
        self._crawler = crawler
        self._key = key
        self._options = {"downstream_queue_cls": downstream_queue_cls, **options}
        self._pauses = PauseMiddleware.get_installed(crawler)
        self._pauses.has_queue = True
        is_ours = isinstance(startprios, dict) and "ucap waiting" in startprios
        ready, waiting = (
            (startprios["ucap ready"], startprios["ucap waiting"]) if is_ours else (startprios, {})
        )
        inner = load_object(crawler.settings[INNER_QUEUE_SETTING])
        self._ready = build_from_crawler(inner, crawler, key=key, startprios=ready, **self._options)
        self._waiting = {origin: self._open_queue(origin, state) for origin, state in waiting.items()}

    @classmethod
    def from_crawler(cls, crawler: Crawler, **options: Any) -> Self:
        return cls(crawler, **options)

    def push(self, request: Request) -> None:
        queue = self._ready
        if self._pauses.is_paused(origin := get_origin(request)):
            if origin not in self._waiting:
                self._waiting[origin] = self._open_queue(origin, ())
            queue = self._waiting[origin]
        queue.push(request)
        self._propagate_changed(queue)

    def pop(self) -> Request | None:
        self._release_waiting()
        request: Request | None = self._ready.pop()
        for _ in range(MOVES_PER_POP):
            if request is None or not self._pauses.is_paused(get_origin(request)):
                break
            self.push(request)
            request = self._ready.pop()
        self._propagate_changed(self._ready)
        if request is not None:
            self._pauses.dequeued.add(request)
        return request

    def next_priority(self) -> int | None:
        return self._ready.next_priority() if hasattr(self._ready, "next_priority") else None

    def state(self) -> Any:
        return self._with_waiting(self._ready.state())

    def close(self) -> Any:
        state = self._with_waiting(self._ready.close())
        for queue in self._waiting.values():
            queue.close()
        return state

    def __len__(self) -> int:
        return len(self._ready) + sum(map(len, self._waiting.values()))

    def _release_waiting(self) -> None:
        """Move one request back for each origin whose pause is over, which keeps up with `pop`."""
        for origin, queue in list(self._waiting.items()):
            if self._pauses.is_paused(origin):
                continue
            if (request := queue.pop()) is not None:
                self._ready.push(request)
            if not queue:
                self._waiting.pop(origin).close()
            self._propagate_changed(queue)

    def _open_queue(self, origin: str, state: Any) -> ScrapyPriorityQueue:
        key = f"{self._key}/ucap-waiting-{hashlib.sha256(origin.encode()).hexdigest()[:32]}"
        return build_from_crawler(
            ScrapyPriorityQueue, self._crawler, key=key, startprios=state, **self._options
        )

    def _propagate_changed(self, queue: Any) -> None:
        """Copy a queue's `changed` flag, which makes JOBDIR_SYNC_EVERY save `state()`.

        An inner queue need not support that flag.
        """
        if getattr(queue, "changed", False) and hasattr(self._ready, "state"):
            queue.changed, self.changed = False, True

    def _with_waiting(self, ready: Any) -> Any:
        # The keys hold a space, so no host name in the inner queue's state can be taken for one.
        waiting = {origin: queue.state() for origin, queue in self._waiting.items()}
        return {"ucap ready": ready, "ucap waiting": waiting} if waiting else ready


def get_origin(request: Request) -> str:
    url = urlparse_cached(request)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}"
