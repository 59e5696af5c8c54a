from apps.core.jobs.scheduling import periodic
from apps.exclusions import breaches, feed, propagation
from apps.records import arrivals


@periodic(seconds=0.5, urgent=True)
def propagate() -> None:
    propagation.propagate()


@periodic(seconds=3600)
def compact_feed() -> None:
    feed.compact()


@periodic(seconds=5)
def find_breaches() -> None:
    arrivals.review(breaches.record_breaches)
