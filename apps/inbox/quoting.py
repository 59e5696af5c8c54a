"""Separates what a reply says from the earlier mail that it quotes."""

import quotequail

# The library's patterns are slower than linear in a line's length.
MAX_LINE_LENGTH = 300
MAX_LINES = 1000
# "On Monday, ... wrote:" may be wrapped over this many lines.
MAX_INTRODUCTION_LINES = 3


def split_reply(text: str) -> tuple[str, str]:
    """Return a reply's own words, and its quoted part. Every line is in at least one of them.

    Answers between or below quoted lines are in both, so that each can be read in its place.
    """
    lines = text.split("\n")
    start = _find_quote(lines)
    own, quoted = lines[:start], lines[start:]
    filled = [number for number, line in enumerate(quoted) if line.strip()][: MAX_INTRODUCTION_LINES + 1]
    first_marked = next((number for number in filled if quoted[number].startswith(">")), None)
    if first_marked is not None:
        own += [line for line in quoted[first_marked:] if not line.startswith(">")]
    words = "\n".join(own).strip()
    return (words, "\n".join(quoted).strip()) if words else (text, "")


def _find_quote(lines: list[str]) -> int:
    """Return the number of the line where quoting starts, or the number of lines if it never does."""
    head = "\n".join(line[:MAX_LINE_LENGTH] for line in lines[:MAX_LINES])
    parts = quotequail.quote(f"\n{head}", limit=MAX_LINES + 2, quote_intro_line=True)
    introduced = parts[0][1].count("\n") if len(parts) > 1 else len(lines)
    marked = next((number for number, line in enumerate(lines) if line.startswith(">")), len(lines))
    # Outlook marks no line, and only repeats the earlier mail's headers.
    unwrapped = quotequail.unwrap(head) or {}
    top = unwrapped.get("text_top") if "from" in unwrapped else None
    return int(min(introduced, marked, top.count("\n") + 1 if top else len(lines)))
