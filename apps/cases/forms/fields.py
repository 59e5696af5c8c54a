"""Form fields for messages and request ids."""

import re
from typing import Any
from uuid import UUID

from django import forms

from apps.cases.limits import MAX_MESSAGE_LENGTH, MAX_REQUEST_IDS
from apps.core.pages.forms import LongTextField

# Longer than the most ids, however they are spaced.
MAX_PASTED_LENGTH = 20_000


class MessageField(LongTextField):
    """A message in a case. It is required if `missing`, the error for an empty one, is given."""

    default_error_messages = {
        "max_length": "Shorten this to %(limit_value)d characters. It has %(show_value)d."
    }

    def __init__(self, missing: str = "", **options: Any) -> None:
        super().__init__(
            max_length=MAX_MESSAGE_LENGTH,
            required=bool(missing),
            error_messages={"required": missing},
            **options,
        )

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        """Leave out `maxlength`, with which a browser would silently cut a long paste."""
        return {}


class RequestIdsField(forms.CharField):
    """A pasted list of request ids, separated by line ends, commas, spaces or quotes."""

    widget = forms.Textarea(attrs={"rows": 3, "class": "code", "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(map(str, value)) if isinstance(value, list | tuple) else value

    def clean(self, value: Any) -> list[UUID]:
        text = super().clean(value)
        too_many = forms.ValidationError(f"Enter at most {MAX_REQUEST_IDS} request ids.")
        if len(text) > MAX_PASTED_LENGTH:
            raise too_many
        uuids = list(dict.fromkeys(map(self._parse_id, re.findall(r"""[^\s,;"'\[\]\ufeff]+""", text))))
        if len(uuids) > MAX_REQUEST_IDS:
            raise too_many
        if self.required and not uuids:
            raise forms.ValidationError(self.error_messages["required"])
        return uuids

    def _parse_id(self, word: str) -> UUID:
        try:
            return UUID(word.lower())
        except ValueError:
            raise forms.ValidationError(
                f"“{word[:60]}” is not a request id. One looks like 0b7e2140-7b52-43a2-a9c1-15e902db8104."
            ) from None
