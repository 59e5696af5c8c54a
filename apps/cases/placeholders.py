"""Placeholders such as `{{site}}`, which a message to a reporter has filled in for each case."""

import re
from collections.abc import Callable
from typing import NamedTuple

from django.conf import settings
from django.utils.text import get_text_list

from apps.cases.models import Case

_PLACEHOLDER = re.compile(r"\{\{ *([a-z_]+) *\}\}", re.IGNORECASE)
# A case may have hundreds.
MAX_SITES_NAMED = 3


class Placeholder(NamedTuple):
    meaning: str
    get_value: Callable[[Case], str]


def _name_sites(case: Case) -> str:
    hosts = [origin.removeprefix("https://") for origin in case.known_origins]
    others = ["other sites"] if len(hosts) > MAX_SITES_NAMED else []
    return get_text_list([*hosts[:MAX_SITES_NAMED], *others], "and") or "your site"


# Each gives only what the case's reporter already knows.
PLACEHOLDERS = {
    "site": Placeholder("the reporter's site", _name_sites),
    "reference": Placeholder("the case's short id", lambda case: case.reference),
    "operator": Placeholder("our name", lambda case: settings.UCAP_OPERATOR_NAME),
}


def fill(text: str, case: Case) -> str:
    """Return the text with the case's values in place of its placeholders. Unknown ones stay as typed."""

    def get_value(match: re.Match[str]) -> str:
        placeholder = PLACEHOLDERS.get(match[1].lower())
        return placeholder.get_value(case) if placeholder else match[0]

    return _PLACEHOLDER.sub(get_value, text)


def find_unknown(text: str) -> str | None:
    """Return the first thing in the text that is written like a placeholder but is none."""
    return next(
        (each[0] for each in _PLACEHOLDER.finditer(text) if each[1].lower() not in PLACEHOLDERS), None
    )


def describe() -> str:
    """Return the placeholders and their meanings, as a phrase."""
    return get_text_list([f"{{{{{name}}}}} for {each.meaning}" for name, each in PLACEHOLDERS.items()], "and")
