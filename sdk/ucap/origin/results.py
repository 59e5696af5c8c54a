"""The results of verifying a request."""

from dataclasses import dataclass
from enum import StrEnum

from ucap.origin.agents import AgentType


class Outcome(StrEnum):
    UNSIGNED = "unsigned"
    INVALID = "invalid"
    UNVERIFIED = "unverified"  # It could not be checked, most often for want of the key.
    VERIFIED = "verified"


class Reason(StrEnum):
    """Why a request is not verified."""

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
    WRONG_ALGORITHM = "wrong_algorithm"
    KEY_NOT_CURRENT = "key_not_current"
    TEST_KEY = "test_key"
    REPLAYED = "replayed"

    NO_AGENT = "no_agent"
    UNSUPPORTED = "unsupported"
    DIRECTORY_UNAVAILABLE = "directory_unavailable"
    UNKNOWN_KEY = "unknown_key"
    TOO_MANY_FETCHES = "too_many_fetches"
    REPLAY_UNCHECKED = "replay_unchecked"
    TARGET_UNKNOWN = "target_unknown"

    @property
    def outcome(self) -> Outcome:
        if self is Reason.NO_SIGNATURE:
            return Outcome.UNSIGNED
        return Outcome.UNVERIFIED if self in _UNDECIDED else Outcome.INVALID


_UNDECIDED = {
    Reason.NO_AGENT,
    Reason.UNSUPPORTED,
    Reason.DIRECTORY_UNAVAILABLE,
    Reason.UNKNOWN_KEY,
    Reason.TOO_MANY_FETCHES,
    Reason.REPLAY_UNCHECKED,
    Reason.TARGET_UNKNOWN,
}


@dataclass(frozen=True, slots=True)
class Verification:
    """The result of verifying a request.

    `reason` and `detail` are set only if it is not verified, and the other fields only if it is.
    """

    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    operator: str | None = None
    request_uuid: str | None = None
    agent_type: AgentType | None = None


class VerificationError(Exception):
    """Ends the check of one signature. It never reaches the caller of `verify`."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.result = Verification(reason.outcome, reason, detail)
