"""What a verification can come to."""

from dataclasses import dataclass
from enum import StrEnum


class Outcome(StrEnum):
    UNSIGNED = "unsigned"
    INVALID = "invalid"
    UNVERIFIED = "unverified"  # It could not be checked: there was no key to be had.
    VERIFIED = "verified"


class Reason(StrEnum):
    NO_SIGNATURE = "no_signature"

    MALFORMED_SIGNATURE = "malformed_signature"
    MALFORMED_AGENT = "malformed_agent"
    MALFORMED_REQUEST_ID = "malformed_request_id"
    MALFORMED_URL = "malformed_url"
    TARGET_NOT_COVERED = "target_not_covered"
    AGENT_NOT_COVERED = "agent_not_covered"
    BAD_COMPONENT = "bad_component"
    NOT_YET_VALID = "not_yet_valid"
    EXPIRED = "expired"
    BAD_SIGNATURE = "bad_signature"

    NO_AGENT = "no_agent"
    UNSUPPORTED = "unsupported"
    DIRECTORY_UNAVAILABLE = "directory_unavailable"
    UNKNOWN_KEY = "unknown_key"

    @property
    def outcome(self) -> Outcome:
        if self is Reason.NO_SIGNATURE:
            return Outcome.UNSIGNED
        if self in (Reason.NO_AGENT, Reason.UNSUPPORTED, Reason.DIRECTORY_UNAVAILABLE, Reason.UNKNOWN_KEY):
            return Outcome.UNVERIFIED
        return Outcome.INVALID


@dataclass(frozen=True, slots=True)
class Verification:
    """`operator` and `request_uuid` are set only once verified, and `reason` and `detail` only if not."""

    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    operator: str | None = None
    request_uuid: str | None = None


class Refusal(Exception):
    """Ends the check of one signature. It never reaches the caller of `verify`."""

    def __init__(self, reason: Reason, detail: str) -> None:
        self.result = Verification(reason.outcome, reason, detail)
