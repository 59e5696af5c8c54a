"""Reads the values that administrators add to a text format, most of which have no label."""

import re

from msgspec import Struct

from ucap.logs import values
from ucap.logs.entry import BadLine, LogError
from ucap.logs.fields import Fields
from ucap.logs.matcher import CrawlerMatcher
from ucap.logs.names import OTHER_ADDRESS, OTHER_TEXT, UNLABELLED_ID, get_meaning, normalise_name

QUOTED_TEXT = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
_VALUE = re.compile(rf'(?:([\w-]++)=)?+(?:(")({QUOTED_TEXT})"|([^\s"]++)|(").*|(?<==))')
_LABELS = ("id", "user_agent", "signature_agent", "host", "forwarded")
_HOST_OR_URL = re.compile(r"[a-z][a-z+-]*+://|[\w-]++(?:\.[\w-]++)++(?::[0-9]++)?+$", re.IGNORECASE)
_WITH_PORT = re.compile(r"(?:[0-9.]++|\[[^\]]*+\]):[0-9]")


class Value(Struct, gc=False):
    label: str
    text: str
    is_quoted: bool


def split_values(text: str) -> list[Value]:
    """Split text into words and quoted strings, each perhaps after `label=`, or raise `BadLine`."""
    found = _VALUE.findall(text)
    if found and found[-1][4]:
        raise BadLine("it is cut short")
    return [Value(label, quoted or word, bool(quote)) for label, quote, quoted, word, _ in found]


class ExtrasReader:
    """Tells added values by their label or their look, and remembers which one holds the request id."""

    def __init__(self, matcher: CrawlerMatcher) -> None:
        """`matcher.id_field` is a label, or a position counted from the first added value."""
        self._matcher, id_field = matcher, matcher.id_field
        self._position = int(id_field) if id_field and id_field.isdecimal() else None

    def add(self, fields: Fields, extras: list[Value], number: int) -> None:
        """Put the values into `fields` under the names of what they hold."""
        bare: dict[int, str] = {}
        has_labelled_id = False
        for position, value in enumerate(extras, start=1):
            text = value.text
            if value.label:
                has_labelled_id |= self._add_labelled(fields, normalise_name(value.label), text)
            elif len(text) > 1 or text.isalnum():
                bare[position] = text
                self._add_unlabelled(fields, text, is_quoted=value.is_quoted)
        if not has_labelled_id and (logged_id := self._find_unlabelled_id(fields, bare, number)):
            fields[UNLABELLED_ID] = [logged_id]

    def _add_labelled(self, fields: Fields, name: str, text: str) -> bool:
        """Add a value, and return whether it is the id."""
        meaning, id_name = get_meaning(name)[0], self._matcher.id_name
        is_id = name.removeprefix("http") == id_name.removeprefix("http") if id_name else meaning == "id"
        if is_id or meaning in _LABELS:
            fields.setdefault(id_name if is_id and id_name else name, []).append(text)
        elif "refer" not in name:
            fields.setdefault(OTHER_TEXT, []).append(text)
        return is_id

    def _add_unlabelled(self, fields: Fields, text: str, *, is_quoted: bool) -> None:
        if len(text) == values.UUID_LENGTH and values.UUID.match(text):
            return
        if ("." in text or ":" in text) and values.parse_address(text)[0]:
            # With a port it is the backend's. Without quotes it may as well be the server's own.
            if not _WITH_PORT.match(text):
                fields.setdefault("xforwardedfor" if is_quoted else OTHER_ADDRESS, []).append(text)
        elif "https://" in text and ("\\" in text or '"' in text):
            fields.setdefault("signatureagent", [text])
        elif text == fields.get("useragent", [""])[0] or _HOST_OR_URL.match(text):
            return
        elif is_quoted and self._matcher.is_crawler_agent(text):
            fields["useragent"] = [text]
        else:
            fields.setdefault(OTHER_TEXT, []).append(text)

    def _find_unlabelled_id(self, fields: Fields, bare: dict[int, str], number: int) -> str:
        """Return the value that holds the id. Unless one was chosen, it is the one with a UUID."""
        if self._matcher.id_field:
            return bare.get(self._position or 0, "")
        user_agent = fields.get("useragent", [""])[0]
        if "signatureagent" not in fields and self._matcher.is_visitor_agent(user_agent):
            return ""
        for position, text in bare.items():
            if not values.UUID_MIDDLE.search(text, 13, 24):
                continue
            if self._position not in (None, position):
                raise LogError(
                    f"Line {number}: fields {self._position} and {position} after the user agent "
                    "both hold UUIDs. Give the request id's number as the id field (--id-field)."
                )
            self._position = position
        if self._position is None and self._matcher.is_crawler_agent(user_agent):
            return next(filter(values.UUID.fullmatch, bare.values()), "")
        return bare.get(self._position or 0, "")
