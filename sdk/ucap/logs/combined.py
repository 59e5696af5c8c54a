"""The combined format of nginx, Apache and Traefik, with its columns moved and others added.

The quoted request and the status are the fixed point. The time and the addresses are somewhere before
them, and the user agent is among the first quoted values after them.
"""

import re

from ucap.logs import values
from ucap.logs.extras import QUOTED_TEXT, ExtrasReader, Value, split_values
from ucap.logs.fields import Fields
from ucap.logs.names import NO_HEADERS, OTHER_ADDRESS, OTHER_TEXT
from ucap.logs.prefixes import ISO_TIME, remove_prefix

_LINE = re.compile(
    rf'(?P<head>(?:[^"\\]++|\\.|"{QUOTED_TEXT}")*?)'
    rf'(?:(?="[A-Za-z]++ )|(?<=\]\s)(?="{QUOTED_TEXT}"\s++[0-9]))'
    rf'"(?P<request>{QUOTED_TEXT})"\s++(?P<status>[0-9]{{1,3}}+|-1?+)\s++(?P<tail>.++)'
)
_BRACKETED_TIME = re.compile(r"\[([^\[\]]{4,40}?[:T ][0-9]{1,2}:[0-9]{2}:[0-9]{2}[^\[\]]{0,40}+)\]")
_OTHER_TIME = re.compile(rf"({ISO_TIME})|\[([^\[\]]*+)\]\s++$")
_STOCK_HEAD = re.compile(r"([0-9.]++) - [^ ]++ \[([^\[\]]++)\] ")
# A list of addresses, and the quote or bracket before it. `grep -C` joins its prefix with a hyphen.
_ADDRESS = r"\[?+[0-9a-fA-F]*+[.:][0-9a-fA-F.:]++(?:\]:[0-9]++)?+"
_ADDRESSES = re.compile(rf'(?<![\w.:])(["(]?+)({_ADDRESS}(?:, ?+{_ADDRESS})*+)(?![\w-])')
_LONGEST_HEAD = 2000
# Traefik adds a count, a router and a server. Their names may hold UUIDs that are not request ids.
_TRAEFIK_FIELDS = re.compile(r' [0-9]++ (?:"[^"]*+"|-) (?:"[^"]*+"|-) [0-9]++ms$')
_REFERER = re.compile(r"-?$|[a-zA-Z][\w+-]*+://")
_NUMBER = re.compile(r"[0-9]++(?:\.[0-9]++)?+")


def is_stock(text: str) -> bool:
    """Return whether the line starts as the unchanged format does, which no other known one does."""
    return bool(_STOCK_HEAD.match(text))


def parse_line(text: str, number: int, extras: ExtrasReader) -> Fields | None:
    """Return the line's values, or None if it is not in this format."""
    if not (parts := _LINE.match(text)) or not (fields := _parse_head(parts["head"])):
        return None
    fields["request"] = [values.unescape(parts["request"])]
    fields["status"] = [parts["status"]]
    tail = _TRAEFIK_FIELDS.sub("", parts["tail"]) if text.endswith("ms") else parts["tail"]
    after = split_values(tail)
    if len(after) == 1:
        fields[NO_HEADERS] = []
    user_agent, count = _find_user_agent(after)
    fields["useragent"] = [user_agent]
    before = after[:count] + (split_values(parts["head"]) if "=" in parts["head"] else [])
    extras.add(fields, after[count:] + [value for value in before if value.label], number)
    return fields


def _parse_head(head: str) -> Fields | None:
    """Return the time and the addresses, or None if there is no time."""
    if stock := _STOCK_HEAD.fullmatch(head):
        return {"remoteaddr": [stock[1]], "time": [stock[2]]}
    head = head[-_LONGEST_HEAD:].lstrip("\0")
    # The last one counts, since a visitor chooses the user name that comes before it.
    times = _BRACKETED_TIME.findall(head) or [iso or other for iso, other in _OTHER_TIME.findall(head)]
    if not times:
        return None
    fields: Fields = {"time": [times[-1]], OTHER_TEXT: [head]}
    head, end = remove_prefix(head).replace(times[-1], ""), 0
    for found in _ADDRESSES.finditer(head):
        if end and " - " in head[end : found.start()]:
            break  # What follows is that user name.
        if values.parse_address(addresses := found[2].lstrip("[") if "]" not in found[2] else found[2])[0]:
            name = "remoteaddr" if "remoteaddr" not in fields else OTHER_ADDRESS
            if (found[1] or "," in addresses) and "xforwardedfor" not in fields:
                name = "xforwardedfor"
            fields.setdefault(name, []).append(addresses)
            end = found.end()
    if "remoteaddr" not in fields and "xforwardedfor" in fields:
        fields["remoteaddr"] = fields["xforwardedfor"]
    return fields


def _find_user_agent(after: list[Value]) -> tuple[str, int]:
    """Return the user agent among the values after the status, and how many values end with it."""
    for index, value in enumerate(after):
        if value.label or not value.is_quoted or _NUMBER.fullmatch(first := value.text):
            continue
        following = after[index + 1] if index + 1 < len(after) else None
        has_referer = bool(_REFERER.match(first))
        second = following.text if following and following.is_quoted and not following.label else None
        if second is not None and (has_referer or _could_be_user_agent(second)):
            return second, index + 2
        if values.UUID.fullmatch(first):
            break
        return "" if has_referer else first, index + 1
    return "", 1  # The size.


def _could_be_user_agent(text: str) -> bool:
    return not (
        _REFERER.match(text)
        or _NUMBER.fullmatch(text)
        or values.UUID.fullmatch(text)
        or values.parse_address(text)[0]
        or ("." in text and values.parse_host(text))
    )
