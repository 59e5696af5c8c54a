"""Puts a check's results in a site owner's words."""

from django.conf import settings
from django.utils.text import get_text_list

from apps.crawlers.access import list_crawler_names
from apps.logchecks.models import CONFIRMED, SUSPICIOUS, LogCheck, Note, Result

# Each result's label, and the stylesheet's class for its tag.
_TAGS = {
    Result.RECOGNISED: ("Exact match", "good"),
    Result.MATCHED: ("Matches {crawler}", "good"),
    Result.DIFFERENT: ("Details differ", "wait"),
    Result.NOT_RECOGNISED: ("No match", "bad"),
    Result.WITHHELD: ("Real id", "info"),
    Result.EXPIRED: ("Expired", "plain"),
    Result.UNCHECKED: ("Not checked", "plain"),
}


def get_crawler_name() -> str:
    """Return the name that owners see in their logs or, if there are several, the operator's."""
    names = list_crawler_names()
    return names[0] if len(names) == 1 else str(settings.UCAP_OPERATOR_NAME)


def get_tags(crawler: str) -> dict[str, tuple[str, str]]:
    """Return the label and the tone of each result."""
    return {result: (label.format(crawler=crawler), tone) for result, (label, tone) in _TAGS.items()}


def describe_conclusion(check: LogCheck, crawler: str) -> str:
    """Return one sentence that accounts for all of a finished check's lines."""
    confirmed, suspicious = check.count_results(CONFIRMED), check.count_results(SUSPICIOUS)
    # Never "came from": only a signature shows that a logged request was the crawler's.
    is_weak = check.note_counts.get(Note.ANY_ADDRESS) == confirmed
    groups = [
        (confirmed, f"matched {'the page and time of ' * is_weak}what {crawler} sent"),
        (suspicious, "did not" if confirmed else f"did not match a request by {crawler}"),
        (check.count_results((Result.WITHHELD, Result.EXPIRED)), f"had an id that {crawler} used"),
        (check.count_results((Result.UNCHECKED,)), "could not be checked"),
    ]
    groups = [(count, outcome) for count, outcome in groups if count]
    if len(groups) > 1:
        clauses = get_text_list([f"{count:,} {outcome}" for count, outcome in groups], "and")
        return f"Of {check.kept:,} requests, {clauses}."
    subject = "This request" if check.kept == 1 else f"These {check.kept:,} requests"
    return f"{subject} {groups[0][1]}."


def describe_minutes(minutes: int) -> str:
    """Return a length of time, such as "5 hours 30 minutes", without its sign."""
    parts = zip(divmod(abs(minutes), 60), ("hour", "minute"), strict=True)
    return " ".join(f"{count} {unit}{'s' if count > 1 else ''}" for count, unit in parts if count)


def describe_shift(minutes: int) -> str:
    """Return a move in time, such as "9 hours earlier"."""
    return f"{describe_minutes(minutes)} {'later' if minutes > 0 else 'earlier'}"
