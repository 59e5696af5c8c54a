"""The exceptions that `Crawler` and the adapters raise."""


class CrawlerError(Exception):
    """The request must not be sent, or the crawler cannot start."""


class Excluded(CrawlerError):
    """The site has excluded this URL, or the operator has blocked it."""


class NoLease(CrawlerError):
    """The crawler's class is paused, or it may have missed an exclusion. Keep the URL, and wait."""


class Closed(NoLease):
    """The crawler has stopped or was never started, so waiting will bring no lease."""


class NoTurn(NoLease):
    """The site has a limit, and `prepare` has no turn under it. Try again in `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Disallowed(CrawlerError):
    """The site's robots.txt does not allow this URL."""


class UseRefused(Disallowed):
    """The site's robots.txt refuses this URL for everything that the crawler's class uses content for."""


class HostPaused(CrawlerError):
    """The host must not be requested for `retry_after` seconds, which is too long to wait."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class TurnTimeout(HostPaused):
    """The request's turn would come after the caller's own timeout."""


class RobotsUnavailable(HostPaused):
    """The site's robots.txt did not answer, so nothing else is fetched from it for now."""


class Unsignable(CrawlerError):
    """The request would have been sent in a way that the adapter cannot sign."""


class StaleAttempt(CrawlerError):
    """The attempt has finished, or its signature has expired. Prepare another."""


class SpoolError(CrawlerError):
    """The request cannot be recorded: the spool is full or cannot be written."""


class PortalError(CrawlerError):
    """The portal could not be reached (`status` is None), or refused a call."""

    def __init__(
        self, message: str, status: int | None = None, code: str | None = None, retry_after: float = 0
    ) -> None:
        super().__init__(message)
        self.status = status
        self.code = code
        self.retry_after = retry_after
