"""Refuses unknown members in a request body, since ignoring a misspelt one would change the request."""

from collections.abc import Iterator
from itertools import islice
from typing import Any
from urllib.parse import quote

from rest_framework import serializers

from apps.core.http.errors import MAX_VALIDATION_ERRORS
from apps.core.problems import Invalid

# Longer than any real name. The rest is left out of the pointer, to keep the answer small.
MAX_NAME_LENGTH = 100

Field = serializers.Field[Any, Any, Any, Any]


def refuse_unknown_members(serializer: Field, document: Any) -> None:
    """Raise `Invalid` with a pointer to each unknown member. A `DictField` may hold any."""
    if errors := dict(islice(_find_unknown(serializer, document, ""), MAX_VALIDATION_ERRORS)):
        raise Invalid(errors)


def _find_unknown(field: Field, value: Any, pointer: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and isinstance(field, serializers.Serializer):
        known = {name: inner for name, inner in field.fields.items() if not inner.read_only}
        for name, member in value.items():
            if name not in known:
                advice = f"Use only: {', '.join(known)}." if known else "This call takes none."
                yield f"{pointer}/{_escape(name)}", f"Unknown member. {advice}"
            elif isinstance(member, dict | list):
                yield from _find_unknown(known[name], member, f"{pointer}/{name}")
    elif isinstance(value, list) and isinstance(field, serializers.ListField | serializers.ListSerializer):
        assert field.child is not None  # noqa: S101
        # The serializer refuses a longer list.
        for index, item in enumerate(value[: field.max_length]):  # type: ignore[union-attr]
            yield from _find_unknown(field.child, item, f"{pointer}/{index}")


def _escape(name: str) -> str:
    """Spell a name for a JSON pointer in a URI fragment (RFC 6901)."""
    return quote(name[:MAX_NAME_LENGTH].replace("~", "~0").replace("/", "~1"))
