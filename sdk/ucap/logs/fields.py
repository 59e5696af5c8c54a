"""Parses lines whose values have names: JSON objects, and the rows of a table."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ucap.logs import values
from ucap.logs.entry import BadLine, Entry
from ucap.logs.matcher import CrawlerMatcher

Fields = dict[str, list[str]]
"""Values by normalised name. A nested name is its whole path, so no header can pose as another value."""

# Where nginx, Traefik, IIS, Caddy, Cloudflare, AWS and ModSecurity put a request's headers.
_HEADER_PLACES = (
    "", "x", "http", "request", "cs", "headers", "requestheaders", "httprequestheaders",
    "transactionrequestheaders",
)  # fmt: skip
_ID_NAMES = ("crawlerrequestid", "crawlerid", "ucaprequestid", "ucapid")
_FORWARDING = ("xforwardedfor", "forwarded", "cfconnectingip", "trueclientip", "fastlyclientip")


def _headers(*names: str) -> tuple[str, ...]:
    return tuple(place + name for name in names for place in _HEADER_PLACES)


# Each tuple lists a value's names in order of preference.
ID = _headers(*_ID_NAMES)
USER_AGENT = (
    "clientrequestuseragent", *_headers("useragent"), "useragentoriginal", "clientuseragent",
    "useragentstring", "agent", "ua", "browser",
)  # fmt: skip
_AGENT = _headers("signatureagent")
_PROXY = _headers(*_FORWARDING)
_HOST = (
    "clientrequesthost", "requesthost", "xhostheader", *_headers("host"), "clientrequesthttphost", "vhost",
    "urldomain", "domain",
)  # fmt: skip
_METHOD = (
    "requestmethod", "method", "clientrequestmethod", "httprequesthttpmethod", "httpmethod", "csmethod",
    "transactionrequestmethod", "httprequestmethod", "httprequestrequestmethod",
    "clientrequesthttpmethodname", "verb",
)  # fmt: skip
_LINE = ("requestrequestline", "requestline", "request")
_RAW_TARGET = (
    "requesturi", "clientrequesturi", "transactionrequesturi", "httprequestrequesturl", "urloriginal",
    "urlfull",
)  # fmt: skip
# These may leave the query to another field.
_RAW_PATH = ("requesturl", "httpurl", "url", "target", "httprequesturi")
_DECODED_PATH = ("csuristem", "uri", "path", "requestpath", "clientrequestpath", "urlpath", "uripath", "page")
_QUERY = (
    "httprequestargs", "csuriquery", "args", "querystring", "query", "clientrequestquery", "urlquery",
    "uriquery",
)  # fmt: skip
_CLIENT = (
    "requestclientip", "clientip", "httprequestclientip", "transactionclientip", "transactionremoteaddress",
    "cip", "remoteaddr", "requestremoteip", "remoteip", "requestremoteaddr", "sourceip", "clienthost", "ip",
    "httprequestremoteip", "networkclientip", "ipaddress", "clientipaddress", "sourceipaddress", "srcip",
    "clientaddress", "remoteaddress", "sourceaddress", "clientaddr", "visitorip", "remotehost", "address",
    "client",
)  # fmt: skip
TIME = (
    "edgestarttimestamp", "timeiso8601", "timestamp", "ts", "transactiontime", "transactiontimestamp",
    "startutc", "time", "timelocal", "msec", "datetime", "dateandtime", "timegenerated", "eventtime",
    "startlocal", "date", "when",
)  # fmt: skip
_STATUS = (
    "status", "edgeresponsestatus", "responsecodesent", "responsestatus", "transactionresponsehttpcode",
    "scstatus", "statuscode", "downstreamstatus", "httpstatus", "httpstatuscode", "httpresponsestatuscode",
    "httprequeststatus", "responsecode",
)  # fmt: skip
KNOWN_NAMES = frozenset(
    ID
    + USER_AGENT
    + _HOST
    + _METHOD
    + _LINE
    + _RAW_TARGET
    + _RAW_PATH
    + _DECODED_PATH
    + _CLIENT
    + TIME
    + _STATUS
)
# Only Traefik has these, and its RequestPath is the whole target as it was sent.
_TRAEFIK = ("startutc", "requestaddr", "routername", "downstreamstatus")

_NOT_PLAIN = re.compile(r"[^a-z0-9]")
_LONGEST_NAME = 100
_MAX_DEPTH = 5


class _Object(list[tuple[str, Any]]):
    """Keeps a key that is repeated, which a dict would lose."""


_JSON = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, strict=False)
# What nginx writes into JSON without `escape=json`.
_HEX_ESCAPE = re.compile(r"(\\\\)|\\x(?=[0-9A-Fa-f]{2})")


def normalise_name(name: str) -> str:
    """Return a key or column name in lower case, with only its letters and digits."""
    return _normalise_name(name[:_LONGEST_NAME])


@lru_cache(maxsize=1024)
def _normalise_name(name: str) -> str:
    return _NOT_PLAIN.sub("", name.lower())


def parse_json_fields(text: str) -> Fields:
    """Return the values of a JSON object, however they are nested, or raise `BadLine`."""
    if "\\x" in text:
        text = _HEX_ESCAPE.sub(lambda escape: escape[1] or "\\u00", text)
    try:
        document = _JSON.decode(text)
    except (ValueError, RecursionError):
        raise BadLine("it is not one whole JSON object") from None
    fields: Fields = {}
    for name, value in _flatten("", document, 0):
        fields.setdefault(name, []).append(value)
    return fields


def _flatten(path: str, node: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, _Object) and depth < _MAX_DEPTH:
        if path.endswith("headers") and len(node) == 2 and (pair := dict(node)).keys() == {"name", "value"}:
            node = [(str(pair["name"]), pair["value"])]
        for name, value in node:
            yield from _flatten(path + normalise_name(name), value, depth + 1)
    elif isinstance(node, list) and depth < _MAX_DEPTH:
        for item in node:
            yield from _flatten(path, item, depth + 1)


def read_entry(fields: Fields, number: int, matcher: CrawlerMatcher) -> Entry | None:
    """Return the entry for a line's named values, or None if the line is not a crawler's."""

    def get_all(names: tuple[str, ...]) -> Iterator[str]:
        texts = (", ".join(fields[name]).strip() for name in names if name in fields)
        return (text for text in texts if text not in ("", "-"))

    def get_first(names: tuple[str, ...]) -> str:
        return next(get_all(names), "")

    request_uuid = values.parse_request_id(
        get_first((normalise_name(matcher.id_field),) if matcher.id_field else ID)
    )
    user_agent = values.parse_user_agent(get_first(USER_AGENT))
    if not (request_uuid or matcher.is_crawler_agent(user_agent)):
        return None
    # Apache's JSON formats often give that name to the decoded path alone.
    request = get_first(_LINE)
    path = request if request.startswith("/") else ""
    verb, logged = values.split_request_line("" if path else request)
    raw = get_first(("requestpath",) if get_first(_TRAEFIK) else _RAW_TARGET) or logged
    exact = bool(logged := raw or get_first(_RAW_PATH))
    logged = logged or get_first(_DECODED_PATH) or path
    if (query := get_first(_QUERY).removeprefix("?")) and not (raw or (exact and "?" in logged)):
        logged = f"{logged.partition('?')[0]}?{query}"
    host, target = values.split_target(logged)
    source_ip, is_private = values.parse_address(get_first(_CLIENT))
    return Entry(
        line=number,
        request_uuid=request_uuid,
        method=values.parse_method(get_first(_METHOD) or verb),
        host=host or values.parse_host(get_first(_HOST)),
        target=target,
        source_ip=source_ip,
        timestamp=matcher.times.parse_first(get_all(TIME), number),
        status=values.parse_status(get_first(_STATUS)),
        user_agent=user_agent,
        agents=values.parse_agents(get_first(_AGENT)),
        exact_target=exact,
        may_lack_query=not raw and "?" not in logged and fields.keys().isdisjoint(_QUERY),
        proxied=is_private
        or any("," in text or values.parse_address(text)[0] != source_ip for text in get_all(_PROXY)),
    )
