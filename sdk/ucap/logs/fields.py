"""Lines whose values have names: JSON, and the W3C format of IIS."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ucap.logs import values
from ucap.logs.entry import BadLine, Entry

Fields = dict[str, list[str]]
"""Values by their plain names. A nested name is its whole path, so no header can pose as another value."""

# Where nginx, Traefik, IIS, Caddy, Cloudflare, AWS and ModSecurity put a request's headers.
_HEADER_PLACES = (
    "", "x", "http", "request", "cs", "headers", "requestheaders", "httprequestheaders",
    "transactionrequestheaders",
)  # fmt: skip
_ID_NAMES = ("crawlerrequestid", "crawlerid", "ucaprequestid", "ucapid")
_FORWARDING = ("xforwardedfor", "forwarded", "cfconnectingip", "trueclientip", "fastlyclientip")


def _headers(*names: str) -> tuple[str, ...]:
    return tuple(place + name for name in names for place in _HEADER_PLACES)


# Each in order of preference.
_ID = _headers(*_ID_NAMES)
_AGENT = _headers("signatureagent")
_PROXY = _headers(*_FORWARDING)
_HOST = ("clientrequesthost", "requesthost", *_headers("host"), "vhost")
_METHOD = (
    "requestmethod", "method", "clientrequestmethod", "httprequesthttpmethod", "httpmethod", "csmethod",
    "transactionrequestmethod",
)  # fmt: skip
_LINE = ("requestrequestline", "requestline", "request")
_RAW_TARGET = ("requesturi", "clientrequesturi", "transactionrequesturi", "requesturl", "url", "target")
_RAW_PATH = ("httprequesturi",)
_DECODED_PATH = ("csuristem", "uri", "path", "requestpath", "clientrequestpath")
_QUERY = ("httprequestargs", "csuriquery", "args", "querystring", "query")
_CLIENT = (
    "requestclientip", "clientip", "httprequestclientip", "transactionclientip", "transactionremoteaddress",
    "cip", "remoteaddr", "requestremoteip", "remoteip", "requestremoteaddr", "sourceip", "clienthost", "ip",
)  # fmt: skip
_TIME = (
    "edgestarttimestamp", "timeiso8601", "timestamp", "ts", "transactiontime", "startutc", "time",
    "timelocal", "msec", "datetime",
)  # fmt: skip
_STATUS = (
    "status", "edgeresponsestatus", "responsecodesent", "responsestatus", "transactionresponsehttpcode",
    "scstatus", "statuscode", "downstreamstatus",
)  # fmt: skip

_NOT_PLAIN = re.compile(r"[^a-z0-9]")
_LONGEST_NAME = 100
_DEEPEST = 5


class _Object(list[tuple[str, Any]]):
    """Keeps a key that is repeated, which a dict would lose."""


_JSON = json.JSONDecoder(object_pairs_hook=_Object, parse_int=str, parse_float=str, strict=False)
# What nginx writes into JSON without `escape=json`.
_HEX_ESCAPE = re.compile(r"(\\\\)|\\x(?=[0-9A-Fa-f]{2})")


def plain_name(name: str) -> str:
    return _NOT_PLAIN.sub("", name[:_LONGEST_NAME].lower())


def may_name_an_id(line: str) -> bool:
    """Saves parsing the many lines that hold only trace ids."""
    lowered = line.lower()
    return "crawler" in lowered or "ucap" in lowered


def json_fields(text: str) -> Fields:
    if "\\x" in text:
        text = _HEX_ESCAPE.sub(lambda escape: escape[1] or "\\u00", text)
    try:
        document = _JSON.decode(text.rstrip(","))
    except (ValueError, RecursionError):
        raise BadLine("it is not one whole JSON object") from None
    fields: Fields = {}
    for name, value in _leaves("", document, 0):
        fields.setdefault(name, []).append(value)
    return fields


def _leaves(path: str, node: Any, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(node, str):
        yield path, node
    elif isinstance(node, _Object) and depth < _DEEPEST:
        if path.endswith("headers") and len(node) == 2 and (pair := dict(node)).keys() == {"name", "value"}:
            node = [(str(pair["name"]), pair["value"])]
        for name, value in node:
            yield from _leaves(path + plain_name(name), value, depth + 1)
    elif isinstance(node, list) and depth < _DEEPEST:
        for item in node:
            yield from _leaves(path, item, depth + 1)


def w3c_fields(columns: list[str], line: str) -> Fields:
    cells = line.split("\t") if "\t" in line.strip() else line.split()
    if len(cells) != len(columns):
        raise BadLine(f"it has {len(cells)} values, and #Fields names {len(columns)}")
    fields: Fields = {}
    for name, cell in zip(columns, cells, strict=True):
        fields.setdefault(name, []).append(cell.strip('"'))
    if "date" in fields and "time" in fields:
        fields["time"] = [f"{fields['date'][0]}T{fields['time'][0]}Z"]
    return fields


def read_entry(fields: Fields, number: int, id_field: str | None) -> Entry | None:
    def each(names: tuple[str, ...]) -> Iterator[str]:
        texts = (", ".join(fields[name]).strip() for name in names if name in fields)
        return (text for text in texts if text not in ("", "-"))

    def first(names: tuple[str, ...]) -> str:
        return next(each(names), "")

    if not (request_uuid := values.request_id(first((plain_name(id_field),) if id_field else _ID))):
        return None
    verb, logged = values.request_line(first(_LINE))
    exact = True
    if not (logged := first(_RAW_TARGET) or logged):
        exact = bool(logged := first(_RAW_PATH))
        logged = logged or first(_DECODED_PATH)
        if query := first(_QUERY).removeprefix("?"):
            logged = f"{logged.partition('?')[0]}?{query}"
    host, target = values.target(logged)
    source_ip, inside = values.address(first(_CLIENT))
    return Entry(
        line=number,
        request_uuid=request_uuid,
        method=values.method(first(_METHOD) or verb),
        host=host or values.host(first(_HOST)),
        target=target,
        source_ip=source_ip,
        timestamp=next(filter(None, map(values.timestamp, each(_TIME))), None),
        status=values.status(first(_STATUS)),
        agents=values.agents(first(_AGENT)),
        exact_target=exact,
        proxied=inside or any(values.address(text)[0] != source_ip for text in each(_PROXY)),
    )
