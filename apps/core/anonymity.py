"""Finds a name in text that must not reveal it. This catches slips, not paraphrases."""

import re
from collections.abc import Iterable


def find_name(text: str, names: Iterable[str]) -> str | None:
    """Return one of the names that the text has as a whole word, in any letter case, or None."""
    lowered = text.lower()
    for name in sorted({name.lower() for name in names if name}):
        if name in lowered and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", lowered):
            return name
    return None
