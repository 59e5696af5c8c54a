"""Makes an entry from a line's named values. Every format is first turned into those."""

import re
from collections.abc import Sequence
from functools import lru_cache

from ucap.logs import values
from ucap.logs.entry import Entry
from ucap.logs.matcher import CrawlerMatcher
from ucap.logs.names import NAMES, OTHER_ADDRESS, UNLABELLED_ID, get_meaning

Fields = dict[str, list[str]]
"""Values by normalised name. A nested name is its whole path, so no header can pose as another value."""

_HAS_ZONE = re.compile(r"(?:z|utc|gmt|:\d\d(?:[.,]\d+)? ?[+-][\d:]+)$", re.IGNORECASE)
# CloudFront escapes each value as it logs it, so the escapes in a target are escaped again.
_CLOUDFRONT_NAMES = frozenset(("xedgelocation", "xedgerequestid", "xedgeresulttype", "xhostheader"))
_ESCAPED_TWICE = re.compile(r"%25(?=[0-9A-Fa-f]{2})")
_MOST_CACHED_NAMES = 100
_NO_VALUES = dict.fromkeys(NAMES, "")
_TIME_NAMES = frozenset(NAMES["time"])
_QUERY_NAMES = frozenset(NAMES["query"])
# A crawler's name in one of these says nothing about who made the request.
_NOT_ABOUT_THE_CLIENT = frozenset(("request_line", "raw_target", "raw_path", "decoded_path", "query", "host"))


class Record:
    """A line's values, looked up by the keys of `NAMES`."""

    def __init__(self, fields: Fields) -> None:
        self.fields = fields
        self.best = _NO_VALUES.copy()
        """Each value under its most preferred name, or ""."""
        self._others: list[tuple[str, str]] = []
        for meaning, name in _sort_known_names(tuple(fields)):
            if (text := ", ".join(fields[name]).strip()) and text != "-":
                if self.best[meaning]:
                    self._others.append((meaning, text))
                else:
                    self.best[meaning] = text

    def get_all(self, meaning: str) -> list[str]:
        """Return a value under each of its names, in order of preference."""
        if not (best := self.best[meaning]):
            return []
        return [best, *[text for other, text in self._others if other == meaning]] if self._others else [best]

    def names_crawler(self, matcher: CrawlerMatcher) -> bool:
        """Return whether a crawler's name is in a value other than the target, the host and the referer."""
        return any(
            any(map(matcher.is_crawler_agent, texts))
            for name, texts in self.fields.items()
            if get_meaning(name)[0] not in _NOT_ABOUT_THE_CLIENT and "refer" not in name
        )


def _sort_known_names(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the meaning and the name of those that are known, in order of preference."""
    # Most lines of a log have the same names. Long lists of them are kept out of the cache.
    return _sort_names(names) if len(names) <= _MOST_CACHED_NAMES else _sort_names.__wrapped__(names)


@lru_cache(maxsize=64)
def _sort_names(names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(meaning, name) for (meaning, _), name in sorted((get_meaning(n), n) for n in names) if meaning]


def join_date_and_time(fields: Fields, *, in_utc: bool) -> None:
    """Join separate date and time values. If `in_utc`, mark the times that name no zone as UTC."""
    if "date" in fields and "time" in fields and ":" not in fields["date"][0]:
        fields["time"] = [f"{fields.pop('date')[0]} {fields['time'][0]}".strip()]
    for name in _TIME_NAMES.intersection(fields) if in_utc else ():
        if ":" in (time := fields[name][0]) and not _HAS_ZONE.search(time):
            fields[name] = [f"{time}Z"]


def read_entry(
    record: Record, number: int, matcher: CrawlerMatcher, outer_times: Sequence[str] = ()
) -> Entry | None:
    """Return the entry for a line's values, or None if the line is not a crawler's.

    `outer_times` are from the line's prefix or wrapper, and serve if it has no usable time of its own.
    """
    best, fields = record.best, record.fields
    unlabelled = fields.get(UNLABELLED_ID)
    chosen = unlabelled or (fields.get(matcher.id_name, []) if matcher.id_name else None)
    logged_id = best["id"] if chosen is None else ", ".join(chosen)
    request_uuid, malformed_id = values.parse_request_id(logged_id)
    user_agent = values.parse_user_agent(best["user_agent"])
    if not (request_uuid or malformed_id or matcher.is_crawler_agent(user_agent)):
        return None
    # Apache's JSON formats often give that name to the decoded path alone.
    request = best["request_line"]
    path = request if request.startswith("/") else ""
    verb, logged = values.split_request_line("" if path else request)
    is_traefik = best["traefik"] or "downstreamstatus" in fields or "startutc" in fields
    raw = (fields.get("requestpath", [""])[0] if is_traefik else best["raw_target"]) or logged
    exact = bool(logged := raw or best["raw_path"])
    logged = logged or best["decoded_path"] or path
    if (query := best["query"].removeprefix("?")) and not (raw or (exact and "?" in logged)):
        logged = f"{logged.partition('?')[0]}?{query}"
    if "%25" in logged and not _CLOUDFRONT_NAMES.isdisjoint(fields):
        logged = _ESCAPED_TWICE.sub("%", logged)
    # Vercel's export starts the path with the host.
    host, target = values.split_target(logged.removeprefix(best["host"]) if "/" in logged else logged)
    source_ip, proxied, forwarded = _choose_address(record)
    times = (*record.get_all("time"), *outer_times)
    timestamp = matcher.times.parse_first(times, number)
    return Entry(
        line=number,
        request_uuid=request_uuid,
        malformed_id=malformed_id,
        method=values.parse_method(best["method"] or verb),
        host=host or values.parse_host(best["host"]),
        target=target,
        source_ip=source_ip,
        timestamp=timestamp,
        local_time=None if timestamp else matcher.times.parse_local(times),
        status=values.parse_status(best["status"]),
        user_agent=user_agent,
        agents=values.parse_agents(best["signature_agent"]),
        guessed_id=bool(unlabelled and not matcher.id_name and (request_uuid or malformed_id)),
        exact_target=exact,
        may_lack_query=not raw and "?" not in logged and _QUERY_NAMES.isdisjoint(fields),
        proxied=proxied,
        forwarded=forwarded,
    )


def _choose_address(record: Record) -> tuple[str | None, bool, bool]:
    """Return the client's address, whether it may be a proxy's, and whether a forwarding header gave it.

    A crawler sends no forwarding header, so on its lines the first public address in one is its own.
    """
    peer, is_private = values.parse_address(record.best["client"])
    if record.best["edge"]:
        return peer, is_private, False
    headers = record.get_all("forwarded")
    for header in headers:
        if client := values.find_public_address(header):
            return client, False, client != peer
    if peer is None and headers:
        return values.parse_address(headers[0])[0], True, False
    others = (*headers, *record.fields.get(OTHER_ADDRESS, ()))
    if not others:
        return peer, is_private, False
    return peer, is_private or any(values.parse_address(text)[0] != peer for text in others), False
