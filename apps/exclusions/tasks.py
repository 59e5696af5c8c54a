from apps.core.background import periodic
from apps.exclusions import compliance, settlement
from apps.records import arrivals


@periodic(seconds=0.5)
def propagate() -> None:
    settlement.end_timed_policies()
    settlement.settle_policies()


@periodic(seconds=5)
def find_breaches() -> None:
    arrivals.review(compliance.find_breaches)
