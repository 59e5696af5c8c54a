"""The errors that a caller can be given. `apps.core.http.errors` turns them into responses."""

from typing import Any, TypeVar

T = TypeVar("T")


class Problem(Exception):
    """An error with an HTTP status and a stable `code`. Keyword arguments become members of its document."""

    status = 400
    code = "bad_request"
    detail = "The request is malformed."

    def __init__(self, detail: str = "", *, code: str = "", **members: Any) -> None:
        self.detail = detail or self.detail
        self.code = code or self.code
        self.members = members
        self.headers: dict[str, str] = {}
        super().__init__(self.detail)


class Invalid(Problem):
    code = "invalid"

    def __init__(self, errors: dict[str, str]) -> None:
        """`errors` maps a JSON pointer, such as "/scope/path", to what is wrong there."""
        pointer, first = next(iter(errors.items()))
        super().__init__(
            f"{pointer.lstrip('/')}: {first}" if pointer else first,
            errors=[{"pointer": f"#{pointer}", "detail": detail} for pointer, detail in errors.items()],
        )


class Unauthenticated(Problem):
    status = 401
    code = "unauthenticated"
    detail = "Send a valid token as `Authorization: Bearer ...`. It may have expired or been revoked."

    def __init__(self, detail: str = "", *, code: str = "") -> None:
        super().__init__(detail, code=code)
        self.headers["WWW-Authenticate"] = "Bearer"


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class SecondFactorNeeded(Forbidden):
    """On a page, this redirects to the second-factor prompt, and then restores the form."""

    code = "second_factor_needed"
    prompt_route = "account_second_factor"


class MailedCodeNeeded(SecondFactorNeeded):
    """A step for which a code mailed to the account serves as the second factor."""

    prompt_route = "account_confirm_domain_change"


class NotFound(Problem):
    """Raised both for what does not exist and for what belongs to someone else."""

    status = 404
    code = "not_found"
    detail = "Nothing with that id is within this token's scope."


def require_found(value: T | None) -> T:
    """Return the value, or raise `NotFound` if it is None."""
    if value is None:
        raise NotFound
    return value


class MethodNotAllowed(Problem):
    status = 405
    code = "method_not_allowed"
    detail = "This path does not take that method. See the Allow header."


class Conflict(Problem):
    status = 409
    code = "conflict"


class Expired(Problem):
    status = 410
    code = "expired"
    detail = "The operator recorded this request, but the record has passed its retention period."


class TooLarge(Problem):
    status = 413
    code = "too_large"


class UnsupportedMediaType(Problem):
    status = 415
    code = "unsupported_media_type"


class KeyReused(Problem):
    status = 422
    code = "idempotency_key_reused"
    detail = "This Idempotency-Key was used for a different request. Use a new key."


class InternalError(Problem):
    status = 500
    code = "internal_error"
    detail = "The portal failed unexpectedly, and has logged the fault."


class _RetryableProblem(Problem):
    def __init__(self, detail: str = "", *, code: str = "", retry_after: int) -> None:
        super().__init__(detail, code=code)
        self.headers["Retry-After"] = str(retry_after)


class RateLimited(_RetryableProblem):
    status = 429
    code = "rate_limited"


class Unavailable(_RetryableProblem):
    status = 503
    code = "unavailable"
    detail = "The portal cannot reach its storage. Try again shortly."


class Busy(Unavailable):
    code = "busy"
    detail = "The portal is busy. Nothing was done, so try again shortly."
