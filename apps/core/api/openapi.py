"""Describes in OpenAPI the headers, authentication and errors that `Endpoint` gives every operation."""

from http import HTTPStatus
from typing import Any

import msgspec
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse
from rest_framework import serializers

from apps.core.authentication import BearerAuthentication
from apps.core.http.errors import PROBLEM_MEDIA_TYPE

_COMMON_ERRORS = (400, 401, 403, 404, 429, 500, 503)
_WRITE_ERRORS = (409, 413, 415, 422)
_IDEMPOTENCY_KEY = OpenApiParameter(
    "Idempotency-Key",
    location="header",
    description="Repeating the call with this key within 24 hours changes nothing more.",
)


class FieldErrorSerializer(serializers.Serializer[None]):
    pointer = serializers.CharField()
    detail = serializers.CharField()


class ProblemSerializer(serializers.Serializer[None]):
    """An RFC 9457 problem. `code` is stable; `detail` is for people."""

    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()

    def get_fields(self) -> dict[str, serializers.Field[Any, Any, Any, Any]]:
        # As an attribute, this name would hide `Serializer.errors`.
        return {**super().get_fields(), "errors": FieldErrorSerializer(many=True, required=False)}


def problem_schema(status: int) -> dict[tuple[int, str], OpenApiResponse]:
    """Return the `responses` entry for an error that only some operations give."""
    return {(status, PROBLEM_MEDIA_TYPE): OpenApiResponse(ProblemSerializer, HTTPStatus(status).phrase)}


def struct_schema(struct: type[msgspec.Struct]) -> dict[str, Any]:
    """Return the JSON Schema of a msgspec struct, with its references expanded."""
    (schema,), components = msgspec.json.schema_components([struct], ref_template="{name}")

    def expand(node: Any) -> Any:
        if isinstance(node, list):
            return [expand(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return expand(components[node["$ref"]])
        if isinstance(node.get("pattern"), str):
            node = node | {"pattern": node["pattern"].replace(r"\A", "^").replace(r"\Z", "$")}
        return {name: expand(value) for name, value in node.items()}

    return dict(expand(schema))


def declares_body(view: Any) -> bool:
    """Return whether the call that `view` is answering has a `request` in its `extend_schema`."""
    if view.request.method != "POST":
        return False
    schema = view.post.kwargs["schema"]()
    schema.view, schema.method = view, "POST"
    return schema.get_request_serializer() is not None


class EndpointSchema(AutoSchema):
    def _map_basic_serializer(self, serializer: Any, direction: str) -> dict[str, Any]:
        schema: dict[str, Any] = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        return schema | {"additionalProperties": False} if direction == "request" else schema

    def get_override_parameters(self) -> list[Any]:
        return [] if self.method == "GET" else [_IDEMPOTENCY_KEY]

    def get_auth(self) -> list[Any]:
        view: Any = self.view
        schemes = [auth for auth in super().get_auth() if auth]
        return [*schemes, {}] if view.allows_anonymous else schemes

    def get_operation_id(self) -> str:
        name = super().get_operation_id()
        name = name if self.path.endswith("}") else name.replace("_retrieve", "_list")
        return f"staff_{name}" if self.path.startswith("/staff/") else name

    def get_tags(self) -> list[str]:
        return (
            [self.path.split("/")[1]] if self.path.startswith(("/staff/", "/fleet/")) else super().get_tags()
        )

    def map_parsers(self) -> list[Any]:
        view: Any = self.view
        return [view.media_type]

    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            if permission := getattr(self.view, "permission", None):
                operation["description"] += f"\n\nNeeds `{permission}`."
            schema: ResolvedComponent = self.resolve_serializer(ProblemSerializer(), "response")
            for status in _COMMON_ERRORS + (() if self.method == "GET" else _WRITE_ERRORS):
                operation["responses"][str(status)] = {
                    "description": HTTPStatus(status).phrase,
                    "content": {PROBLEM_MEDIA_TYPE: {"schema": schema.ref}},
                }
        return operation


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    match_subclasses = True

    def __init__(self, target: BearerAuthentication) -> None:
        super().__init__(target)  # type: ignore[no-untyped-call]
        self.name = target.scheme_name

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": self.target.description}
