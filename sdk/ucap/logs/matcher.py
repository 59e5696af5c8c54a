"""Recognises a crawler's lines, and finds them without parsing the others."""

import re
from collections.abc import Iterable, Iterator

from ucap.logs.names import normalise_name
from ucap.logs.times import TimeParser
from ucap.logs.values import UUID_MIDDLE

_BROWSER_OR_APP = re.compile(r"^(?:Mozilla|Opera|Dalvik|okhttp|Dart)/|CFNetwork/")
_ROBOT = re.compile(r"bot|crawl|spider|compatible|https?://", re.IGNORECASE)
# A UUID that is a whole JSON value has a key to say what it is, and one after a slash is part of a path.
_UNLABELLED_UUID = re.compile(UUID_MIDDLE.pattern + r'(?<!(?:":"|: "|../).{24})')
# What follows a label whose value is not empty, however many wrappers have escaped its quotes.
_WITH_A_VALUE = rb"""(?!\\*+"?+(?:=|:\s*+|,\s*+"value":\s*+)(?:\\*+"-?+\\*+"|-?+(?:[\s,}]|\\n|$)|null))"""
# Each label's pattern, after the text that it starts with.
_ID_LABELS = [
    (start, re.compile(start + rb"[-_. ]?+(?:request[-_. ]?+)?+id" + _WITH_A_VALUE))
    for start in (b"crawler", b"ucap")
]


class CrawlerMatcher:
    """Holds the options that say which lines are a crawler's, and the parser for their times."""

    def __init__(
        self, id_field: str | None, user_agents: Iterable[str], times: TimeParser, *, spare_visitors: bool
    ) -> None:
        self.id_field = id_field
        self.id_name = normalise_name(id_field or "")
        self.times = times
        self._labels = list(_ID_LABELS)
        if self.id_name and not self.id_name.isdecimal():
            self._labels.append((b"", re.compile("[-_. ]?+".join(self.id_name).encode() + _WITH_A_VALUE)))
        self._uuid = UUID_MIDDLE if id_field else _UNLABELLED_UUID
        self._spare_visitors = spare_visitors
        names = {name.strip().lower() for name in user_agents} - {""}
        self._names = [_to_ascii_lowercase(name) for name in names]
        # SearchBot is not OAI-SearchBot, nor the page about it that another crawler links to.
        whole_names = rf"(?<![\w/.-])(?:{'|'.join(map(re.escape, names))})(?![\w-])"
        self._named = re.compile(whole_names if names else "(?!)", re.IGNORECASE)

    def is_crawler_agent(self, user_agent: str | None) -> bool:
        """Return whether the User-Agent has one of the crawlers' names."""
        return bool(user_agent and self._named.search(user_agent))

    def is_visitor_agent(self, user_agent: str | None) -> bool:
        """Return whether `spare_visitors` is on and the User-Agent is a browser's or an app's."""
        if not (self._spare_visitors and user_agent and _BROWSER_OR_APP.search(user_agent)):
            return False
        return not (_ROBOT.search(user_agent) or self.is_crawler_agent(user_agent))

    def find_candidate_positions(self, block: str, *, by_uuid: bool) -> Iterator[int]:
        """Yield a position in each line with a crawler's name, a labelled id or, if `by_uuid`, a UUID.

        The block must end with a line break.
        """
        position = 0
        while by_uuid and (uuid := self._uuid.search(block, position)):
            yield uuid.start()
            position = block.find("\n", uuid.end())
        lowered = _to_ascii_lowercase(block)
        # `rfind` is faster than `find` or a pattern, and most blocks have no label.
        for label in [label for start, label in self._labels if lowered.rfind(start) >= 0]:
            position = 0
            while match := label.search(lowered, position):
                yield match.start()
                position = block.find("\n", match.end())
        for name in self._names:
            end = len(block)
            while (found := lowered.rfind(name, 0, end)) >= 0:
                yield found
                end = block.rfind("\n", 0, found) + 1

    def is_candidate(self, line: str) -> bool:
        """Return whether a line has a crawler's name, a labelled id or a UUID that could be an id."""
        if any(map(_to_ascii_lowercase(line).__contains__, self._names)):
            return True
        return bool(self._uuid.search(line)) or self.has_labelled_id(line)

    def has_labelled_id(self, line: str) -> bool:
        lowered = _to_ascii_lowercase(line)
        return any(label.search(lowered) for _, label in self._labels)


def _to_ascii_lowercase(text: str) -> bytes:
    """Return the text in lower case with one byte a character. `str.lower` can change the length."""
    return text.encode("ascii", "replace").lower()
