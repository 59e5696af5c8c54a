"""The periodic jobs of exclusions. One of them also keeps the traffic rollups up to date."""

from apps.core.jobs.scheduling import periodic
from apps.exclusions import breaches, feed, propagation
from apps.records import arrivals


@periodic(seconds=0.5, urgent=True)
def propagate() -> None:
    """End expired policies, and finish the changes that the whole fleet has received."""
    propagation.propagate()


@periodic(seconds=3600)
def compact_feed() -> None:
    """Delete the feed entries of policies that ended long ago."""
    feed.compact()


@periodic(seconds=2, parallel=True)
def find_breaches() -> None:
    """Add new records to the traffic rollups, and check them for breaches.

    This is the only job that updates the rollups: while it does not run, the traffic charts fall behind.
    """
    arrivals.roll_up_and_check(breaches.record_breaches)
