"""The OpenAPI document, and the API reference pages' view of it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import msgspec
from drf_spectacular.generators import SchemaGenerator
from drf_spectacular.renderers import OpenApiJsonRenderer

Schema = dict[str, Any]

# In the order in which a site's administrator needs them. Any other follows.
FIRST_TOPICS = ["discovery", "authorizations", "requests", "abuse-reports", "exclusions", "origins"]
OPERATORS_TOPICS = ["staff", "fleet"]
_BOUNDS = {
    "default": "Default: `{}`.",
    "minimum": "At least {}.",
    "maximum": "At most {}.",
    "maxLength": "At most {} characters.",
    "maxItems": "At most {} items.",
}


class Field(NamedTuple):
    name: str
    kind: str
    required: bool
    notes: str


class Body(NamedTuple):
    status: str
    media_type: str
    fields: list[Field]


class Call(NamedTuple):
    anchor: str
    method: str
    path: str
    description: str
    credentials: list[str]
    parameters: list[Field]
    bodies: list[Body]
    answers: list[Body]
    refusals: list[str]


@cache
def openapi_json() -> bytes:
    schema = SchemaGenerator().get_schema(public=True)  # type: ignore[no-untyped-call]
    return bytes(OpenApiJsonRenderer().render(schema, renderer_context={}))


@cache
def topics() -> dict[str, list[Call]]:
    """Return the API's calls, grouped by OpenAPI tag."""
    calls: dict[str, list[Call]] = defaultdict(list, {name: [] for name in FIRST_TOPICS})
    for path, operations in _document()["paths"].items():
        for method, operation in operations.items():
            calls[operation["tags"][0]].append(_call(method, path, operation))
    return dict(calls)


@cache
def _document() -> Schema:
    return msgspec.json.decode(openapi_json(), type=Schema)


def _call(method: str, path: str, operation: Schema) -> Call:
    schemes = _document()["components"]["securitySchemes"]
    responses = operation["responses"]
    return Call(
        anchor=operation["operationId"],
        method=method.upper(),
        path=path,
        description=operation.get("description", ""),
        credentials=[schemes[name]["description"] for way in operation.get("security", ()) for name in way],
        parameters=[
            _field(each["name"], _flatten(each["schema"]) | each, each.get("required", False))
            for each in operation.get("parameters", ())
            if each["in"] == "query"
        ],
        bodies=list(_bodies("", operation["requestBody"])) if "requestBody" in operation else [],
        answers=[body for code in responses if code < "400" for body in _bodies(code, responses[code])],
        refusals=sorted(code for code in responses if code >= "400"),
    )


def _bodies(status: str, message: Schema) -> Iterator[Body]:
    for media_type, content in message.get("content", {"": {}}).items():
        yield Body(status, media_type, list(_fields(content.get("schema", {}), "")))


def _fields(schema: Schema, prefix: str) -> Iterator[Field]:
    schema = _flatten(schema)
    if "items" in schema:
        yield from _fields(schema["items"], f"{prefix[:-1]}[].")
    for name, inner in schema.get("properties", {}).items():
        yield _field(prefix + name, _flatten(inner), name in schema.get("required", ()))
        yield from _fields(inner, f"{prefix}{name}.")


def _flatten(schema: Schema) -> Schema:
    """Follow references, and merge alternatives into one schema that has all their fields and types."""
    if "$ref" in schema:
        return _flatten(_document()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    parts = [_flatten(part) for word in ("allOf", "anyOf", "oneOf") for part in schema.get(word, ())]
    merged: Schema = {}
    properties: Schema = {}
    types: list[str] = []
    for part in (*parts, schema):
        merged |= {word: value for word, value in part.items() if word not in ("allOf", "anyOf", "oneOf")}
        properties |= part.get("properties", {})
        kind = part.get("type", [])
        types += [kind] if isinstance(kind, str) else kind
    return merged | {"properties": properties, "type": list(dict.fromkeys(types))}


def _field(name: str, schema: Schema, required: bool) -> Field:
    spelled = {"string": schema.get("format", "string"), "array": "list"}
    # An enumeration's generated description only repeats its values.
    notes = [schema.get("description", "").partition("* `")[0].strip()]
    if choices := schema.get("enum") or _flatten(schema.get("items", {})).get("enum"):
        notes.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    notes += [words.format(schema[bound]) for bound, words in _BOUNDS.items() if schema.get(bound)]
    kind = " or ".join(spelled.get(kind, kind) for kind in schema["type"]) or "any"
    return Field(name, kind, required, " ".join(filter(None, notes)))
