"""The bodies of the site API. Only what every UCAP service must send is required."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, Generic, TypeVar

from msgspec import Meta, Struct

from ucap.logs.comparison import Recorded
from ucap.urls import InvalidURL, parse_target

Item = TypeVar("Item")
Time = Annotated[datetime, Meta(tz=True)]


class Metadata(Struct, frozen=True):
    """The document at `/.well-known/ucap`."""

    ucap_version: str
    verification_base: str
    authorization_endpoint: str | None = None
    retention_days: float | None = None
    supported_features: list[str] = []
    operator: str | None = None
    operator_name: str | None = None
    documentation: str | None = None
    crawler_classes: Any = None
    """The draft does not define it, so it may have any shape."""
    has_unsigned_crawlers: bool = False


class Challenge(Struct, frozen=True):
    """The value to publish as a proof: in a TXT record called `name`, or in a file at `url`."""

    value: str
    name: str | None = None
    url: str | None = None


class HeldSite(Struct, frozen=True):
    """A name under the caller's domain that another tenant holds."""

    origin: str
    scope: str = "origin"
    dispute_status: str | None = None


class Authorization(Struct, frozen=True):
    """An attempt to prove control of a site."""

    authorization_uuid: str
    status: str
    expires_at: Time | None = None
    challenge: Challenge | None = None
    last_error: str | None = None
    held_by_others: list[HeldSite] = []


class Enrollment(Struct, frozen=True):
    """An authorization as it was started, with the secret that its later calls need."""

    authorization_uuid: str
    enrollment_secret: str
    challenge: Challenge
    expires_at: Time

    def __repr__(self) -> str:
        return f"Enrollment({self.authorization_uuid!r})"


class Claim(Struct, frozen=True):
    """A site that the caller owns. `health` is `ok`, `failing` or `suspended`."""

    origin: str
    scope: str = "origin"
    method: str | None = None
    health: str = "ok"
    held_by_others: list[HeldSite] = []


class Token(Struct, frozen=True):
    access_token: str
    token_uuid: str
    expires_at: Time | None = None
    permissions: list[str] = []

    def __repr__(self) -> str:
        return f"Token({self.token_uuid!r})"


class Record(Struct, frozen=True):
    """The operator's record of one request."""

    request_uuid: str
    operator: str
    verified: bool = True
    method: str | None = None
    url: str | None = None
    source_ip: str | None = None
    timestamp: Time | None = None
    record_retention_until: Time | None = None
    crawler_class: str | None = None
    status: int | None = None
    withheld: str | None = None
    redacted: bool = False

    def describe(self) -> Recorded:
        """Return the record as a log line is compared with it."""
        target = None
        with suppress(InvalidURL):
            target = parse_target(self.url or "")
        return Recorded(self.method, target, self.source_ip, self.timestamp, self.redacted)


class Observed(Struct, frozen=True, omit_defaults=True):
    """A request as the site saw it. `url` may be just the path and query."""

    request_uuid: str | None = None
    """Without it, give a timestamp, and either a whole URL or `any_origin`."""
    method: str | None = None
    url: str | None = None
    source_ip: str | None = None
    timestamp: datetime | None = None
    any_origin: bool = False


class Verdict(Struct, frozen=True):
    """How an `Observed` request compares with the operator's record."""

    request_uuid: str | None
    result: str
    mismatches: list[str] = []
    record: Record | None = None
    records_may_be_missing: bool = False
    reason: str | None = None


class Report(Struct, frozen=True):
    report_uuid: str
    status: str
    created_at: Time | None = None
    updated_at: Time | None = None
    request_count: int | None = None
    type: str | None = None
    message: str | None = None


class Event(Struct, frozen=True):
    """One entry in a report's history."""

    event: str | None = None
    status: str | None = None
    message: str | None = None
    created_at: Time | None = None


class Exclusion(Struct, frozen=True):
    exclusion_uuid: str
    scope: dict[str, Any]
    status: str
    updated_at: Time | None = None
    origin: str | None = None
    expires_at: Time | None = None
    not_covered: list[str] = []
    rejection_reason: str | None = None
    end_reason: str | None = None
    action: str = "deny"
    requests_per_minute: int | None = None
    replaced_by: str | None = None
    breach_check: str | None = None


class Page(Struct, Generic[Item]):
    results: list[Item]
    next: str | None = None


class FieldError(Struct):
    pointer: str = ""
    detail: str = ""


class Problem(Struct):
    """An error response (RFC 9457)."""

    code: str | None = None
    title: str = ""
    detail: str = ""
    errors: list[FieldError] = []
