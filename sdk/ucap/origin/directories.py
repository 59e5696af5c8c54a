"""Operators' key directories, fetched on demand and kept for a while."""

import re
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from ucap.documents import DIRECTORY_MEDIA_TYPE, DIRECTORY_PATH
from ucap.fetch import Fetcher, FetchError
from ucap.origin.jwks import PublicKey, read_keys
from ucap.origin.results import Reason, Refusal

MAX_DIRECTORIES = 1000
MAX_DIRECTORY_BYTES = 32 * 1024  # over a hundred keys
FETCH_SECONDS = 5.0
# Anyone can name an operator in a request, so none is asked more often than this, whatever it answers.
SHORTEST_SECONDS = 30
DEFAULT_SECONDS = 300
LONGEST_SECONDS = 86_400

_MAX_AGE = re.compile(r'(?:^|[ ,])max-age="?([0-9]{1,12})')


@dataclass
class _Directory:
    keys: dict[str, PublicKey] = field(default_factory=dict)
    fetched_at: float = float("-inf")
    lifetime: float = 0
    failure: str = ""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Directories:
    def __init__(self, fetcher: Fetcher, clock: Callable[[], float]) -> None:
        self._fetcher = fetcher
        self._clock = clock
        self._lock = threading.Lock()
        self._cache: OrderedDict[str, _Directory] = OrderedDict()

    def key(self, operator: str, key_id: str) -> PublicKey | None:
        directory = self._entry(operator)
        # A request whose key is in hand does not queue behind another's fetch.
        if directory.lock.acquire(blocking=key_id not in directory.keys):
            try:
                lifetime = directory.lifetime if key_id in directory.keys else SHORTEST_SECONDS
                if not 0 <= self._clock() - directory.fetched_at < lifetime:
                    self._refresh(operator, directory)
            finally:
                directory.lock.release()
        if not (key := directory.keys.get(key_id)) and directory.failure:
            raise Refusal(Reason.DIRECTORY_UNAVAILABLE, directory.failure)
        return key

    def _entry(self, operator: str) -> _Directory:
        with self._lock:
            if operator not in self._cache:
                if len(self._cache) >= MAX_DIRECTORIES:
                    # Made-up operators push each other out before any real one.
                    keyless = (name for name, directory in self._cache.items() if not directory.keys)
                    del self._cache[next(keyless, next(iter(self._cache)))]
                self._cache[operator] = _Directory()
            self._cache.move_to_end(operator)
            return self._cache[operator]

    def _refresh(self, operator: str, directory: _Directory) -> None:
        """A failure keeps the keys that there were. Success replaces them."""
        url = operator + DIRECTORY_PATH
        directory.lifetime = SHORTEST_SECONDS
        try:
            response = self._fetcher.fetch(
                url,
                headers={"Accept": DIRECTORY_MEDIA_TYPE},
                timeout=FETCH_SECONDS,
                max_bytes=MAX_DIRECTORY_BYTES,
            )
            if response.status == 200:
                directory.keys, directory.failure = read_keys(msgspec.json.decode(response.body)), ""
                directory.lifetime = _lifetime(response.headers.get("Cache-Control", "").lower())
            else:
                directory.failure = f"{url} answered {response.status}."
        except FetchError as error:
            directory.failure = str(error)
        except (ValueError, RecursionError):
            directory.failure = f"{url} is not a JSON Web Key Set."
        directory.fetched_at = self._clock()


def _lifetime(cache_control: str) -> int:
    if "no-store" in cache_control or "no-cache" in cache_control:
        return SHORTEST_SECONDS
    max_age = _MAX_AGE.search(cache_control)
    return min(max(int(max_age[1]), SHORTEST_SECONDS), LONGEST_SECONDS) if max_age else DEFAULT_SECONDS
