"""The demo's API client, output and assertions."""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import httpx

T = TypeVar("T")

TIMEOUT_SECONDS = 30


class Api:
    def __init__(self, base: str, token: str | None = None) -> None:
        self._base = base
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    def find(self, path: str, method: str = "GET", body: Any = None) -> Any:
        """Make a call and return its JSON, or None for a 404."""
        reply = httpx.request(method, self._base + path, json=body, headers=self._headers, trust_env=False)
        if reply.status_code == httpx.codes.NOT_FOUND:
            return None
        expect(reply.is_success, f"{method} {path} to succeed, not {reply.text}")
        return reply.json()

    def call(self, method: str, path: str, body: Any = None) -> Any:
        found = self.find(path, method, body)
        expect(found is not None, f"{path} to exist")
        return found

    def await_status(self, path: str, status: str) -> float:
        """Wait until a resource has the status, and return the seconds that it took."""
        started = time.monotonic()
        wait_for(f"the status {status}", lambda: self.call("GET", path)["status"] == status)
        return time.monotonic() - started


def step(title: str) -> None:
    print(f"\n{title}", flush=True)


def show(line: str) -> None:
    print(f"    {line}", flush=True)


def expect(holds: object, what: str) -> None:
    if not holds:
        raise RuntimeError(f"expected {what}")


def wait_for(what: str, probe: Callable[[], T | None]) -> T:
    """Call `probe` until its result is true, and return that result."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := probe()):
        expect(time.monotonic() < deadline, f"{what} within {TIMEOUT_SECONDS} seconds")
        time.sleep(0.2)
    return result
