"""Judges a pace by the times at which a site saw requests."""

from bisect import bisect_right


def most_within(times, seconds):
    """The most requests in any period of this length."""
    times = sorted(times)
    return max((bisect_right(times, at + seconds) - index for index, at in enumerate(times)), default=0)


def worst_excess(times, delay):
    """The most by which any T seconds held more than T / delay requests."""
    worst, least_lead = 0, float("inf")
    for number, at in enumerate(sorted(times)):
        lead = number - at / delay
        least_lead = min(least_lead, lead)
        worst = max(worst, lead - least_lead + 1)
    return worst


def is_spread_out(times, requests_per_minute, late=0):
    """Whether requests kept to a limit's turns: a minute's worth in 63 s, each up to 3 s late.

    `late` requests may have been held up for longer.
    """
    period = 63 / requests_per_minute
    return worst_excess(times, period) <= 1 + 3 / period + late
