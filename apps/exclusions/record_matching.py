"""Matches stored records against policies. A record has no query values, so they may not show a match."""

import re
from enum import StrEnum

from django.conf import settings

from apps.exclusions.models import Policy
from apps.records.models import Record
from apps.records.targets import REDACTED
from apps.tenants import sites
from ucap import patterns
from ucap.urls import InvalidURL, parse_target

_SPELLS_A_VALUE = re.compile(r"[?;].*=[^*&$/?;]")


class BreachCheck(StrEnum):
    """How many of a policy's breaches the records can show."""

    FULL = "full"
    PARTIAL = "partial"
    NONE = "none"


def get_breach_check(policy: Policy) -> BreachCheck:
    if _SPELLS_A_VALUE.search(policy.pattern) and not settings.UCAP_KEPT_QUERY_NAMES:
        return BreachCheck.NONE
    # A star can reach into the query, so even `/*.pdf$` covers `/get?file=a.pdf`.
    return BreachCheck.PARTIAL if re.search(r"[*?;]", policy.pattern) else BreachCheck.FULL


def is_in_scope(record: Record, policy: Policy) -> bool:
    """Return whether what is kept of the record proves that its URL is in the policy's scope."""
    if not (sites.covers(policy.site, record.site) and record.path.startswith(f"{policy.path}/")):
        return False
    if not policy.pattern:
        return True
    if record.redacted:
        return False
    try:
        spellings = patterns.list_spellings(parse_target(record.url))
    except InvalidURL:  # Its placeholders can make a URL too long.
        return False
    # No pattern has a NUL, so only a star can match a value that is not known.
    return any(patterns.matches(policy.pattern, each.replace(REDACTED, "\0")) for each in spellings)
