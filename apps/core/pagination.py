"""Pages by cursor. A cursor is the time and id of the last row shown, so it reveals nothing else."""

from collections.abc import Callable, Sequence
from datetime import UTC
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import msgspec
from django.conf import settings
from django.db.models import Model, Q, QuerySet
from drf_spectacular.utils import extend_schema_field, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from ucap.keys import b64url_decode, b64url_encode
from ucap.wire import Instant

DEFAULT_PAGE_SIZE = 100
MAX_PAGE_SIZE = 1000

Row = TypeVar("Row")
M = TypeVar("M", bound=Model)


class Position(NamedTuple):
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


class PageQuery(serializers.Serializer[None]):
    cursor = CursorField(default=None, allow_null=True)
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=DEFAULT_PAGE_SIZE)


def page_of(item: type[serializers.Serializer[Any]]) -> serializers.Serializer[Any]:
    """Describes a page in OpenAPI."""
    name = item.__name__.removesuffix("Serializer")
    return inline_serializer(
        f"{name}Page", {"results": item(many=True), "next": serializers.URLField(allow_null=True)}
    )


def after(
    rows: QuerySet[M], cursor: Position | None, time: str, uuid: str, *, oldest_first: bool = False
) -> QuerySet[M]:
    """`rows` in page order, from just past the cursor."""
    sign, beyond = ("", "gt") if oldest_first else ("-", "lt")
    rows = rows.order_by(sign + time, sign + uuid)
    if cursor is None:
        return rows
    # The first condition follows from the second, but gives the index somewhere to start.
    return rows.filter(
        Q((f"{time}__{beyond}e", cursor.at)),
        Q((f"{time}__{beyond}", cursor.at)) | Q((f"{uuid}__{beyond}", cursor.uuid)),
    )


def page_response(
    request: Request,
    rows: Sequence[Row],
    limit: int,
    position: Callable[[Row], Position],
    show: Callable[[Sequence[Row]], Any],
) -> Response:
    """`rows` holds one more than `limit` if there is another page."""
    link = None
    if len(rows) > limit:
        cursor = b64url_encode(msgspec.json.encode(position(rows[limit - 1])))
        link = replace_query_param(settings.UCAP_BASE_URL + request.get_full_path(), "cursor", cursor)
    return Response({"results": show(rows[:limit]), "next": link})


def paginate(
    request: Request,
    rows: QuerySet[Any],
    query: dict[str, Any],
    serializer: type[serializers.Serializer[Any]],
    *,
    oldest_first: bool = False,
    **context: Any,
) -> Response:
    """A page of any model that has `created_at` and `uuid`, filtered by the query's `status`, if any."""
    if "status" in query:
        rows = rows.filter(status=query["status"])
    ordered = after(rows, query["cursor"], "created_at", "uuid", oldest_first=oldest_first)
    return page_response(
        request,
        list(ordered[: query["limit"] + 1]),
        query["limit"],
        lambda row: Position(row.created_at, row.uuid),
        lambda shown: serializer(shown, many=True, context=context).data,
    )
