"""Caches documents whose URLs come from untrusted requests, and limits how often they are fetched."""

import random
import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import msgspec

from ucap.fetch import Fetched, Fetcher, FetchError
from ucap.freshness import get_fresh_seconds, get_retry_seconds
from ucap.origin.results import Reason, VerificationError
from ucap.urls import parse_target

MAX_DOCUMENTS = 1000
MAX_DOCUMENT_BYTES = 32 * 1024  # over a hundred keys
FETCH_SECONDS = 5.0
# Each fetch holds one of the website's threads.
MAX_FETCHES = 8
# An attacker can make up any number of URLs on someone else's host.
MAX_URLS_PER_HOST = 50
# Anyone can name a document in a request, so none is asked for more often than this, whatever it answers.
SHORTEST_SECONDS = 30
DEFAULT_SECONDS = 300
LONGEST_SECONDS = 86_400
LONGEST_FAILURE_SECONDS = 300

_CONDITIONS = {"etag": "If-None-Match", "last-modified": "If-Modified-Since"}
_KEPT_HEADERS = ("cache-control", "expires", *_CONDITIONS)

Content = TypeVar("Content")


@dataclass
class _Document(Generic[Content]):
    host: str
    content: Content | None = None
    headers: dict[str, str] = field(default_factory=dict)
    fetched_at: float = float("-inf")
    lifetime: float = 0
    failure: str = ""
    lock: threading.Lock = field(default_factory=threading.Lock)


class DocumentCache(Generic[Content]):
    """Fetches JSON documents on demand, and caches them by HTTP's rules. Thread-safe."""

    def __init__(
        self,
        fetcher: Fetcher,
        clock: Callable[[], float],
        accept: str,
        read: Callable[[str, object], Content],
    ) -> None:
        """`read(url, json)` returns a document's content, or raises a `ValueError` that describes it."""
        self._fetcher, self._clock, self._accept, self._read = fetcher, clock, accept, read
        self._lock = threading.Lock()
        self._documents: OrderedDict[str, _Document[Content]] = OrderedDict()
        self._per_host: Counter[str] = Counter()
        # The limits are separate, so that made-up URLs cannot keep real documents from being refreshed.
        self._first_fetches = threading.Semaphore(MAX_FETCHES)
        self._refreshes = threading.Semaphore(MAX_FETCHES)

    def get(self, url: str, is_sufficient: Callable[[Content], bool]) -> Content:
        """Return a document's content, or raise `VerificationError`.

        Content for which `is_sufficient` is false is fetched again early, since a key may have been added.
        """
        document = self._get_or_create_entry(url)

        def is_cached() -> bool:
            return document.content is not None and is_sufficient(document.content)

        # A request that the cached content can answer does not wait for another request's fetch.
        if document.lock.acquire(blocking=not is_cached()):
            try:
                lifetime = document.lifetime if is_cached() or document.failure else SHORTEST_SECONDS
                if not 0 <= self._clock() - document.fetched_at < lifetime:
                    with self._acquire_fetch_slot(document) as free:
                        if free:
                            self._refresh(url, document)
                        elif not is_cached():
                            raise VerificationError(
                                Reason.TOO_MANY_FETCHES, f"Too busy fetching to ask for {url}."
                            )
            finally:
                document.lock.release()
        if document.content is None or (document.failure and not is_cached()):
            raise VerificationError(Reason.DIRECTORY_UNAVAILABLE, document.failure)
        return document.content

    @contextmanager
    def _acquire_fetch_slot(self, document: _Document[Content]) -> Iterator[bool]:
        slots = self._first_fetches if document.content is None else self._refreshes
        free = slots.acquire(blocking=False)
        try:
            yield free
        finally:
            if free:
                slots.release()

    def _get_or_create_entry(self, url: str) -> _Document[Content]:
        with self._lock:
            if url not in self._documents:
                host = parse_target(url).host
                if self._per_host[host] >= MAX_URLS_PER_HOST:
                    self._evict_from_host(host)
                elif len(self._documents) >= MAX_DOCUMENTS:
                    self._evict_one(list(self._documents))
                self._documents[url] = _Document(host)
                self._per_host[host] += 1
            self._documents.move_to_end(url)
            return self._documents[url]

    def _evict_from_host(self, host: str) -> None:
        now = self._clock()
        evictable = [
            url
            for url, document in self._documents.items()
            if document.host == host and not document.lock.locked()
            if abs(now - document.fetched_at) >= SHORTEST_SECONDS
        ]
        if not evictable:
            raise VerificationError(Reason.TOO_MANY_FETCHES, f"Too many URLs on {host} were named just now.")
        self._evict_one(evictable)

    def _evict_one(self, urls: list[str]) -> None:
        # Entries without content go first, so that made-up URLs do not evict real ones.
        empty = (url for url in urls if self._documents[url].content is None)
        self._per_host -= Counter([self._documents.pop(next(empty, urls[0])).host])

    def _refresh(self, url: str, document: _Document[Content]) -> None:
        """Fetch the document again. A failure keeps the old content, and backs off."""
        conditions = {
            condition: document.headers[name]
            for name, condition in _CONDITIONS.items()
            if name in document.headers
        }
        retry_after = 0.0
        try:
            response = self._fetcher.fetch(
                url,
                headers={"Accept": self._accept, **conditions},
                timeout=FETCH_SECONDS,
                max_bytes=MAX_DOCUMENT_BYTES,
            )
            if response.status == 200 or (response.status == 304 and conditions):
                self._store(url, document, response)
                return
            failure = f"{url} answered {response.status}."
            retry_after = get_retry_seconds(response.headers, self._clock())
        except FetchError as error:
            failure = str(error)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            failure = f"{url} is not JSON."
        except ValueError as error:
            failure = f"{url} is {error}."
        backoff = document.lifetime * random.uniform(1.5, 2) if document.failure else SHORTEST_SECONDS  # noqa: S311
        document.lifetime = min(max(backoff, retry_after), LONGEST_FAILURE_SECONDS)
        document.failure, document.fetched_at = failure, self._clock()

    def _store(self, url: str, document: _Document[Content], response: Fetched) -> None:
        if response.status == 200:
            document.content, document.headers = self._read(url, msgspec.json.decode(response.body)), {}
        # Only what can be sent back in a header is kept.
        document.headers |= {
            name: value
            for name in _KEPT_HEADERS
            if (value := response.headers.get(name)) and value.isascii() and value.isprintable()
        }
        document.failure, document.fetched_at = "", self._clock()
        fresh = get_fresh_seconds(
            document.headers | dict(response.headers), document.fetched_at, DEFAULT_SECONDS
        )
        document.lifetime = min(max(fresh, SHORTEST_SECONDS), LONGEST_SECONDS)
