"""The messages of the fleet API, as both the crawler and the portal read them."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal
from uuid import UUID

from msgspec import Meta, Struct

from ucap.scopes import Scope
from ucap.turn_messages import Pause, PauseCursor
from ucap.urls import MAX_URL_LENGTH

MAX_BATCH_RECORDS = 10_000
MAX_BATCH_BYTES = 16 * 1024 * 1024  # after decompression
MAX_JOB_LENGTH = 200

REQUEST_ID_PATTERN = r"\A[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}\Z"
METHOD_PATTERN = r"\A[A-Za-z][A-Za-z_-]{0,31}\Z"

Instant = Annotated[datetime, Meta(tz=True)]


class AgentForm(StrEnum):
    """How `Signature-Agent` is written."""

    DICTIONARY = "dictionary"
    STRING = "string"


class Action(StrEnum):
    """What a policy does to the requests that it covers."""

    DENY = "deny"
    LIMIT = "limit"


class Feature(StrEnum):
    """A kind of policy beyond a plain exclusion, which an instance is sent only if it says it enforces it."""

    LIMIT = "limit"
    PATTERN = "pattern"
    JOB = "job"


class RecordLine(Struct, omit_defaults=True, gc=False):
    """One line of `POST /fleet/v1/records`."""

    request_uuid: str
    method: Annotated[str, Meta(pattern=METHOD_PATTERN)]
    url: Annotated[str, Meta(max_length=MAX_URL_LENGTH)]
    timestamp: Instant
    source_ip: str | None = None
    status: Annotated[int, Meta(ge=100, le=999)] | None = None
    job: Annotated[str, Meta(max_length=MAX_JOB_LENGTH, pattern=r"\A[^\x00]*\Z")] | None = None


class Rejection(Struct):
    """A line of a batch that the portal did not store, and why."""

    line: int
    detail: str


class IngestReply(Struct):
    accepted: int
    rejected: list[Rejection]


class SyncRequest(Struct):
    instance: UUID
    cursor: str | None = None
    # The time of the oldest record in the spool. Later records may be lost if this instance disappears.
    unshipped_since: Instant | None = None
    # Values of `Feature`, the same in each of an instance's syncs. The portal ignores any others.
    enforces: tuple[str, ...] = ()
    # The `robots_cursor` of the last reply.
    robots_cursor: Instant | None = None
    # The `pause_cursor` of the last reply. Without it, no pauses are sent.
    pause_cursor: PauseCursor | None = None


class Change(Struct, omit_defaults=True, gc=False):
    """A policy that was added to or removed from the feed."""

    op: Literal["add", "remove"]
    policy: int
    # A block of a job has `job` instead.
    scope: Scope | None = None
    action: Action = Action.DENY
    requests_per_minute: Annotated[int, Meta(ge=1)] | None = None
    job: str | None = None


class Identity(Struct):
    """The operator's name and the key that an instance signs with."""

    operator: str
    signature_agent: AgentForm
    # The 32-byte Ed25519 seed, in base64url without padding: a JWK's "d".
    private_key: str
    # A permanent id of the token's crawler class, so that the spool is still found after the token changes.
    crawler_class: str | None = None

    def __repr__(self) -> str:
        return f"Identity(operator={self.operator!r})"


class Platform(Struct, frozen=True):
    """Hosts that share their servers, and so share one rate limit."""

    name: str
    # Each stands for itself and every host beneath it.
    domains: tuple[str, ...]
    delay_seconds: float


class Conduct(Struct, frozen=True):
    """The behaviour that the bot page promises for a crawler class. The defaults restrict nothing."""

    user_agent: str = ""
    robots_token: str = ""
    obeys_robots_txt: bool = False
    host_delay_seconds: float = 0
    platforms: tuple[Platform, ...] = ()
    backs_off: bool = False
    # What the class uses content for, as values of `ucap.usage.Use`.
    uses: tuple[str, ...] = ()
    # A person waits for each fetch, so `Crawl-delay` does not apply.
    user_initiated: bool = False
    # Delays count pages, and what a page loads follows at once.
    renders_pages: bool = False


class SyncReply(Struct):
    cursor: str
    reset: bool
    changes: list[Change]
    more: bool
    lease_seconds: float
    poll_after: float
    now: Instant
    # Comes with a lease, so it is null while `more` is true.
    identity: Identity | None = None
    conduct: Conduct = Conduct()
    # The operator has paused the class, or blocked a job that this instance cannot tell apart, so
    # `lease_seconds` is 0.
    paused: bool = False
    # Hosts whose robots.txt must be fetched again. `*.example.org` is that host and all beneath it.
    refresh_robots: list[str] = []
    robots_cursor: Instant | None = None
    # Hosts and platforms that an instance of the class has begun to back off from.
    pauses: list[Pause] = []
    pause_cursor: str | None = None
