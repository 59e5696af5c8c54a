"""The combined format of nginx, Apache and Traefik, with more fields after the user agent."""

import re

from ucap.logs import values
from ucap.logs.entry import BadLine, Entry, LogError
from ucap.logs.fields import normalise_name
from ucap.logs.matcher import CrawlerMatcher

_TEXT = r'[^"\\]*+(?:\\.[^"\\]*+)*+'
LINE = re.compile(
    rf'(?>(?P<client>.*?)\[(?P<time>[^\[\]]*+)\]\s++")(?P<request>{_TEXT})"\s++(?P<status>[0-9]{{3}}|-)\s++\S++'
    rf'(?:\s++"{_TEXT}"\s++"(?P<agent>{_TEXT})")?+(?P<rest>.*)'
)
_FIELD = re.compile(rf'(?:([\w-]++)=)?+(?:"({_TEXT})"|([^\s"]++)|(").*)')
# Traefik adds a count, a router and a server. Their names may hold UUIDs that are not request ids.
_TRAEFIK_FIELDS = re.compile(r' [0-9]++ (?:"[^"]*+"|-) (?:"[^"]*+"|-) [0-9]++ms')
_ESCAPE = re.compile(rb'\\x([0-9A-Fa-f]{2})|\\(["\\])')


class CombinedParser:
    """Parses combined-format lines, and remembers which field holds the request id."""

    def __init__(self, matcher: CrawlerMatcher) -> None:
        """`matcher.id_field` is a label, or a position counted from the first field after the user agent."""
        self._matcher, id_field = matcher, matcher.id_field
        self._position = int(id_field) if id_field and id_field.isdecimal() else None
        self._label = normalise_name(id_field) if id_field and self._position is None else "crawlerrequestid"
        self._has_id_field = id_field is not None

    def read(self, parts: re.Match[str], number: int) -> Entry | None:
        """Return the entry for a match of `LINE`, or None if the line is not a crawler's."""
        rest = "" if _TRAEFIK_FIELDS.fullmatch(parts["rest"]) else parts["rest"]
        user_agent = values.parse_user_agent(parts["agent"] or "")
        labelled: dict[str, str] = {}
        bare: dict[int, str] = {}
        for position, (label, quoted, word, unclosed) in enumerate(_FIELD.findall(rest), start=1):
            if unclosed:
                raise BadLine("it is cut short")
            if label:
                labelled[normalise_name(label).removeprefix("http")] = quoted or word
            else:
                bare[position] = quoted or word
        logged_id = labelled.get(self._label.removeprefix("http"))
        agent = labelled.get("signatureagent") or next((text for text in bare.values() if "\\" in text), "")
        agents = values.parse_agents(agent) if agent else ()
        guessed_id = logged_id is None and not self._has_id_field
        if logged_id is None:
            is_trace = guessed_id and not agents and self._matcher.is_visitor_agent(user_agent)
            logged_id = "" if is_trace else self._bare_id(bare, number)
        request_uuid = values.parse_request_id(logged_id)
        if not (request_uuid or self._matcher.is_crawler_agent(user_agent)):
            return None

        verb, logged = values.split_request_line(_unescape(parts["request"]))
        host, target = values.split_target(logged)
        client = parts["client"].split() or [""]
        source_ip, is_private = values.parse_address(client[0])
        if source_ip is None and len(client) > 3:
            # The address follows a prefix from syslog, or the server's name (which may not be the host).
            source_ip, is_private = values.parse_address(client[-3])
        others = [text for text in bare.values() if text is not request_uuid]
        forwarded = [text for text in (*others, labelled.get("xforwardedfor")) if text]
        return Entry(
            line=number,
            request_uuid=request_uuid,
            method=values.parse_method(verb),
            host=host or values.parse_host(labelled.get("host", "")),
            target=target,
            source_ip=source_ip,
            timestamp=self._matcher.times.parse_first([parts["time"]], number),
            status=values.parse_status(parts["status"]),
            user_agent=user_agent,
            agents=agents,
            guessed_id=guessed_id and request_uuid is not None,
            proxied=is_private
            or any(values.parse_address(text)[0] not in (None, source_ip) for text in forwarded),
        )

    def _bare_id(self, bare: dict[int, str], number: int) -> str:
        """Return the unlabelled field that holds the id. Unless one was chosen, it is the one with a UUID."""
        if not self._has_id_field:
            for position, text in bare.items():
                if not values.UUID_MIDDLE.search(text, 13, 24):
                    continue
                if self._position not in (None, position):
                    raise LogError(
                        f"Line {number}: fields {self._position} and {position} after the user agent "
                        "both hold UUIDs. Give the request id's number as the id field (--id-field)."
                    )
                self._position = position
        return bare.get(self._position or 0, "")


def _unescape(text: str) -> str:
    if "\\" not in text:
        return text
    raw = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), text.encode())
    return raw.decode(errors="replace")
