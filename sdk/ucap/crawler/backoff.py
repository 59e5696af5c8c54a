"""Backoff for the background threads."""

import logging
import random

from ucap.crawler.errors import PortalError

FIRST_WAIT = 0.25
LONGEST_WAIT = 5.0

logger = logging.getLogger("ucap")


class Backoff:
    """Backs off with jitter, so a fleet does not return all at once, and logs an outage once."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._wait = 0.0

    def record_failure(self, error: Exception, longest: float = LONGEST_WAIT) -> float:
        """Return the seconds to wait. Only the portal's `Retry-After` can exceed `longest`."""
        if not self._wait:
            traceback = None if isinstance(error, PortalError) else error
            logger.warning("Cannot %s, and will keep trying. %s", self._activity, error, exc_info=traceback)
        self._wait = min(max(FIRST_WAIT, self._wait * 2), LONGEST_WAIT, longest)
        retry_after = error.retry_after if isinstance(error, PortalError) else 0
        return max(retry_after, self._wait * random.uniform(0.5, 1))  # noqa: S311

    def record_success(self) -> None:
        if self._wait:
            logger.info("Able to %s again.", self._activity)
        self._wait = 0.0
