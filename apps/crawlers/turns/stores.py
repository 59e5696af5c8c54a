"""What a store of schedules and pauses does. It may lose them at any time."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import msgspec

from apps.crawlers.turns.allocation import Snapshot
from ucap.turn_messages import Grant, Pause

# The newest pauses of a class, which an instance is told of when it starts.
KEPT_PAUSES = 10_000

Allocate = Callable[[Snapshot], list[Grant]]


class Allocation(NamedTuple):
    grants: list[Grant]
    epoch: str


class PausePage(NamedTuple):
    """The pauses after a cursor that have not ended, with the seconds that they have left."""

    pauses: list[Pause]
    cursor: str


class Store(Protocol):
    def reserve(self, keys: list[str], allocate: Allocate) -> Allocation:
        """Call `allocate` on these schedules and save them, as one atomic step."""

    def add_pauses(self, crawler_class: str, pauses: list[Pause]) -> None: ...

    def list_pauses(self, crawler_class: str, cursor: str) -> PausePage: ...


def list_unfinished(dated: list[tuple[float, Pause]], now: float) -> list[Pause]:
    """Return those of the pauses, each with the time at which it began, that last beyond `now`."""
    return [
        msgspec.structs.replace(pause, seconds=min(left, pause.seconds))
        for began_at, pause in dated
        if (left := began_at + pause.seconds - now) > 0
    ]
