"""Sign, record and verify crawler requests under the Universal Crawler Accountability Protocol."""

from ucap.crawler.attempt import Attempt
from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import CrawlerError, Excluded, NoLease, PortalError, SpoolError, StaleAttempt
from ucap.origin.results import Outcome, Reason, Verification
from ucap.origin.verifier import Verifier
from ucap.urls import InvalidURL

__all__ = [
    "Attempt",
    "Crawler",
    "CrawlerError",
    "Excluded",
    "InvalidURL",
    "NoLease",
    "Outcome",
    "PortalError",
    "Reason",
    "SpoolError",
    "StaleAttempt",
    "Verification",
    "Verifier",
]
