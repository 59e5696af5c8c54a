"""Recognises a crawler's lines, and finds them without parsing the others."""

import re
from collections.abc import Iterable, Iterator

from ucap.logs.times import TimeParser
from ucap.logs.values import UUID_MIDDLE

_BROWSER_OR_APP = re.compile(r"^(?:Mozilla|Opera|Dalvik|okhttp|Dart)/|CFNetwork/")
_ROBOT = re.compile(r"bot|crawl|spider|compatible|https?://", re.IGNORECASE)


class CrawlerMatcher:
    """Holds the options that say which lines are a crawler's, and the parser for their times."""

    def __init__(
        self, id_field: str | None, user_agents: Iterable[str], times: TimeParser, *, spare_visitors: bool
    ) -> None:
        self.id_field = id_field
        self.times = times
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

    def find_candidate_positions(self, block: str) -> Iterator[int]:
        """Yield a position in each line that has a UUID or a crawler's name.

        The block must end with a line break.
        """
        position = 0
        while match := UUID_MIDDLE.search(block, position):
            yield match.start()
            position = block.find("\n", match.end())
        lowered = _to_ascii_lowercase(block) if self._names else b""
        for name in self._names:
            position = 0
            while (found := lowered.find(name, position)) >= 0:
                yield found
                position = block.find("\n", found + 1)

    def may_match(self, json_line: str) -> bool:
        """Return whether a JSON line is worth parsing. Many hold only the site's own trace ids."""
        lowered = _to_ascii_lowercase(json_line)
        return bool(self.id_field) or any(word in lowered for word in (b"crawler", b"ucap", *self._names))


def _to_ascii_lowercase(text: str) -> bytes:
    """Return the text in lower case with one byte a character. `str.lower` can change the length."""
    return text.encode("ascii", "replace").lower()
