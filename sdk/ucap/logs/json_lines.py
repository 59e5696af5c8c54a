"""Turns a JSON object into named values, however a service nests or batches them."""

import json
import re
from typing import Any

from ucap.logs import journald, values
from ucap.logs.entry import BadLine
from ucap.logs.fields import Fields, join_date_and_time
from ucap.logs.names import normalise_name

# Azure, Vercel, Google Cloud, Elasticsearch, Datadog and others put the request in one of these members.
# Its values win over those around it: Vercel's outer `path`, for one, is the route's pattern.
_CONTAINERS = frozenset(("properties", "proxy", "jsonPayload", "_source", "attributes", "fields", "message"))
# Azure's Event Hubs and CloudWatch put many requests in one of these.
_BATCHES = frozenset(("records", "Records", "events", "logEvents", "entries"))
_MAX_DEPTH = 6
# An object is decoded as a tuple of pairs, which keeps a key that is repeated.
_JSON = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, strict=False)
# What nginx writes into JSON without `escape=json`.
_HEX_ESCAPE = re.compile(r"(\\\\)|\\x(?=[0-9A-Fa-f]{2})")


def parse_records(text: str) -> list[Fields]:
    """Return the values of each request in a JSON object, or raise `BadLine`."""
    if "\\x" in text:
        text = _HEX_ESCAPE.sub(lambda escape: escape[1] or "\\u00", text)
    try:
        document, end = _JSON.raw_decode(text)
    except (ValueError, RecursionError):
        document, end = (), -1
    if end != len(text):
        raise BadLine("it is not one whole JSON object")
    for name, value in document:
        if name in _BATCHES and type(value) is list and value and type(value[0]) is tuple:
            return [_read_object(item, 0) for item in value if type(item) is tuple]
    return [_read_object(document, 0)]


def _read_object(members: tuple[tuple[str, Any], ...], depth: int) -> Fields:
    fields: Fields = {}
    contained: Fields = {}
    for name, value in members:
        if type(value) is str:
            fields.setdefault(normalise_name(name), []).append(value)
        elif type(value) is tuple and name in _CONTAINERS and depth < _MAX_DEPTH:
            contained |= _read_object(value, depth + 1)
        elif name == journald.MESSAGE and (message := journald.decode_message(value)):
            fields["message"] = [message]
        else:
            _flatten(fields, normalise_name(name), value, depth + 1)
    fields |= contained
    # Vector's and Fluent Bit's parsers of Apache's log call the client's address `host`.
    if "agent" in fields and "host" in fields and values.parse_address(fields["host"][0])[0]:
        fields["remotehost"] = fields.pop("host")
    # These are the W3C format's names, as in CloudFront's JSON, and that format's times are in UTC.
    join_date_and_time(fields, in_utc="csuristem" in fields)
    return fields


def _flatten(fields: Fields, path: str, node: Any, depth: int, *, is_item: bool = False) -> None:
    if type(node) is str:
        fields.setdefault(path, []).append(node)
    elif type(node) is tuple and depth < _MAX_DEPTH:
        # AWS WAF lists headers as objects.
        if is_item and path.endswith("headers") and (pair := dict(node)).keys() >= {"name", "value"}:
            node = ((str(pair["name"]), pair["value"]),)
        for name, value in node:
            _flatten(fields, path + normalise_name(name), value, depth + 1)
    elif type(node) is list and depth < _MAX_DEPTH:
        for item in node:
            _flatten(fields, path, item, depth + 1, is_item=True)
