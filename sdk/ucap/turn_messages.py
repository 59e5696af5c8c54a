"""The messages with which a fleet shares its pace, as both the crawler and the portal read them."""

from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct

MAX_TURN_REQUESTS = 500  # and as many pauses, in one call
MAX_TURN_COUNT = 100
MAX_SECONDS = 86_400.0
MAX_WINDOW = 60.0
# The portal reserves no turn that is further away.
MAX_WAIT = 600.0
FIRST_PAUSE_CURSOR = "0-0"

Name = Annotated[str, Meta(max_length=2000)]
Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
PauseCursor = Annotated[str, Meta(pattern=r"\A[0-9]{1,18}-[0-9]{1,18}\Z")]


class LimitRate(Struct, frozen=True, gc=False):
    """A site's limit, as the feed gave it."""

    policy: Annotated[int, Meta(ge=0)]
    requests_per_minute: Annotated[int, Meta(ge=1, le=1_000_000)]


class TurnRequest(Struct, frozen=True, omit_defaults=True, gc=False):
    """Asks for turns that keep a host's delay, a platform's delay and some limits, all at once."""

    host: Name = ""
    host_delay: Seconds = 0
    platform: Name = ""
    platform_delay: Seconds = 0
    limits: Annotated[tuple[LimitRate, ...], Meta(max_length=1000)] = ()
    robots: bool = False
    # How many requests are waiting, and for how long they will.
    count: Annotated[int, Meta(ge=1, le=MAX_TURN_COUNT)] = 1
    max_wait: Annotated[float, Meta(ge=0, le=MAX_WAIT)] = MAX_WAIT
    # The shortest window that is of use, after one was missed.
    window: Annotated[float, Meta(ge=0, le=MAX_WINDOW)] = 0


class Grant(Struct, gc=False):
    """`count` turns, `interval` apart, the first after `wait`. Each lets one request leave within `window`.

    With a `count` of 0, nothing was reserved, and `wait` is how far away the first free turn is.
    """

    wait: float
    count: int
    interval: float
    window: float


class Pause(Struct, frozen=True, gc=False):
    """Backoff: the class leaves a host or a platform alone for `seconds`, after `failures` in a row."""

    kind: Literal["host", "platform"]
    name: Name
    seconds: Seconds
    failures: Annotated[int, Meta(ge=0, le=1000)] = 0


class TurnsRequest(Struct):
    instance: UUID
    requests: Annotated[list[TurnRequest], Meta(max_length=MAX_TURN_REQUESTS)] = []
    pauses: Annotated[list[Pause], Meta(max_length=MAX_TURN_REQUESTS)] = []


class TurnsReply(Struct):
    # One for each request, in order.
    grants: list[Grant]
    # Changes whenever the portal has lost its reservations, which ends every turn that it gave before.
    epoch: str
    # Turns under a limit may be used only for this long after a call that the same epoch answered.
    valid_seconds: float
    # How many instances of the class hold a lease.
    instances: int
