"""What a crawler runs: its lease, its spool, their traffic with the portal, and its manners on sites."""

from ucap.crawler.errors import Closed, Disallowed, HostPaused, RobotsUnavailable, Unsignable

__all__ = ["Closed", "Disallowed", "HostPaused", "RobotsUnavailable", "Unsignable"]
