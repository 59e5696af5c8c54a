"""Sign, record and verify crawler requests under the Universal Crawler Accountability Protocol."""

from ucap.crawler.attempt import Attempt
from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import (
    Closed,
    CrawlerError,
    Disallowed,
    Excluded,
    HostPaused,
    NoLease,
    NoTurn,
    PortalError,
    RobotsUnavailable,
    SpoolError,
    StaleAttempt,
    TurnTimeout,
    Unsignable,
    UseRefused,
)
from ucap.origin.results import Outcome, Reason, Verification
from ucap.origin.verifier import Verifier
from ucap.urls import InvalidURL

__all__ = [
    "Attempt",
    "Closed",
    "Crawler",
    "CrawlerError",
    "Disallowed",
    "Excluded",
    "HostPaused",
    "InvalidURL",
    "NoLease",
    "NoTurn",
    "Outcome",
    "PortalError",
    "Reason",
    "RobotsUnavailable",
    "SpoolError",
    "StaleAttempt",
    "TurnTimeout",
    "Unsignable",
    "UseRefused",
    "Verification",
    "Verifier",
]
