"""Cursor pagination. A cursor is the time and id of the last row shown, so it reveals nothing else."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any, Generic, NamedTuple, TypeVar
from uuid import UUID

import msgspec
from django.conf import settings
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ucap.keys import b64url_decode, b64url_encode
from ucap.wire import Instant

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000
HTML_PAGE_SIZE = 50

Row = TypeVar("Row")
M = TypeVar("M", bound=Model)


class Position(NamedTuple):
    """A decoded cursor."""

    at: Instant
    uuid: UUID


@extend_schema_field(str)
class CursorField(serializers.Field[Position, str, str, Any]):
    def to_internal_value(self, data: str) -> Position:
        try:
            position = msgspec.json.decode(b64url_decode(data), type=Position)
            return Position(position.at.astimezone(UTC), position.uuid)
        except (ValueError, OverflowError, RecursionError):
            raise serializers.ValidationError("Use the `next` link of the previous page.") from None


class PageQuerySerializer(serializers.Serializer[None]):
    cursor = CursorField(default=None, allow_null=True)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=DEFAULT_PAGE_SIZE)


def page_serializer(item: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """Return the serializer that describes a page of `item` in OpenAPI."""
    name = item.__name__.removesuffix("Serializer")
    return inline_serializer(
        f"{name}Page", {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    )


def rows_after_cursor(
    rows: QuerySet[M], cursor: Position | None, time: str, uuid: str, *, oldest_first: bool = False
) -> QuerySet[M]:
    """Order `rows` by the fields named `time` and `uuid`, and return those after the cursor."""
    sign, beyond = ("", "gt") if oldest_first else ("-", "lt")
    rows = rows.order_by(sign + time, sign + uuid)
    if cursor is None:
        return rows
    # The first condition follows from the second, but gives the index somewhere to start.
    return rows.filter(
        Q((f"{time}__{beyond}e", cursor.at)),
        Q((f"{time}__{beyond}", cursor.at)) | Q((f"{uuid}__{beyond}", cursor.uuid)),
    )


@dataclass(frozen=True)
class CursorPage(Generic[Row]):
    """A page of rows. In a template, `parts/pages.html` renders its links."""

    rows: Sequence[Row]
    next_cursor: str | None

    @classmethod
    def of(cls, rows: Sequence[Row], limit: int, position: Callable[[Row], Position]) -> "CursorPage[Row]":
        """Build a page from `rows`, which must hold more than `limit` if there is another page."""
        more = len(rows) > limit
        return cls(
            rows[:limit], b64url_encode(msgspec.json.encode(position(rows[limit - 1]))) if more else None
        )


def parse_cursor(request: HttpRequest) -> Position | None:
    """Return the position in the request's `cursor` parameter, if it has one."""
    text = request.GET.get("cursor")
    return CursorField().to_internal_value(text) if text else None


def get_cursor_page(
    request: HttpRequest,
    rows: QuerySet[M],
    *,
    time: str = "created_at",
    uuid: str = "uuid",
    oldest_first: bool = False,
) -> CursorPage[M]:
    """Return the page of a queryset that the request asks for, for a template."""
    ordered = rows_after_cursor(rows, parse_cursor(request), time, uuid, oldest_first=oldest_first)
    return CursorPage.of(
        list(ordered[: HTML_PAGE_SIZE + 1]),
        HTML_PAGE_SIZE,
        lambda row: Position(getattr(row, time), getattr(row, uuid)),
    )


def page_response(
    request: Request,
    rows: Sequence[Row],
    limit: int,
    position: Callable[[Row], Position],
    serialize: Callable[[Sequence[Row]], Any],
) -> Response:
    """Return an API page of rows that are already fetched: `limit` of them, and one more if any follow."""
    page, link = CursorPage.of(rows, limit, position), None
    if cursor := page.next_cursor:
        link = replace_query_param(settings.UCAP_BASE_URL + request.get_full_path(), "cursor", cursor)
    return Response({"results": serialize(page.rows), "next": link})


def paginate(
    request: Request,
    rows: QuerySet[Any],
    query: dict[str, Any],
    serializer: type[serializers.Serializer[Any]],
    *,
    oldest_first: bool = False,
    **context: Any,
) -> Response:
    """Return an API page of a model with `created_at` and `uuid`, filtered by any `status` in the query."""
    if "status" in query:
        rows = rows.filter(status=query["status"])
    ordered = rows_after_cursor(rows, query["cursor"], "created_at", "uuid", oldest_first=oldest_first)
    return page_response(
        request,
        list(ordered[: query["limit"] + 1]),
        query["limit"],
        lambda row: Position(row.created_at, row.uuid),
        lambda shown: serializer(shown, many=True, context=context).data,
    )
