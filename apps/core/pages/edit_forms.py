"""Forms that change stored values, without undoing what someone else saved meanwhile."""

import hashlib
from contextlib import suppress
from typing import Any

from django import forms
from django.utils.functional import cached_property
from django.utils.text import Truncator

from apps.core.pages.forms import Form
from apps.core.problems import Conflict

# The hidden field that holds `name=digest` for each value that the form was opened with.
ORIGINAL_FIELD = "original"
MAX_QUOTED_LENGTH = 2000


class EditForm(Form):
    """A form that merges, field by field, with the stored values. Pass them as `initial` even when bound.

    A field that this person left alone takes the stored value. One that they and someone else have both
    changed gets an error which quotes the stored value. Posting the form again then overwrites it.
    """

    may_repeat = True

    @cached_property
    def original(self) -> str:
        """The value of `ORIGINAL_FIELD`."""
        return " ".join(f"{field.name}={_digest(field, field.initial)}" for field in self.visible_fields())

    def full_clean(self) -> None:
        conflicts = self._merge() if self.is_bound else []
        super().full_clean()
        for field in conflicts:
            self.error_status = Conflict.status
            self.add_error(
                field.name,
                f"While you were editing, this was changed to {_describe(field)}, so nothing was saved. "
                "Save again to replace that with yours.",
            )

    def _merge(self) -> list[forms.BoundField]:
        """Copy others' changes into `self.data`, and return the fields that conflict."""
        original = dict(pair.partition("=")[::2] for pair in self.data.get(ORIGINAL_FIELD, "").split())
        fields = [field for field in self.visible_fields() if field.name in original]
        sent = {field.name: _digest(field, field.data) for field in fields}
        edited = {name for name, digest in sent.items() if digest != original[name]}
        outdated = [
            field
            for field in fields
            if _digest(field, field.initial) not in (original[field.name], sent[field.name])
        ]
        if not edited:
            # Someone who saves without an edit means the values that they see.
            return outdated
        self.data = data = self.data.copy()  # type: ignore[attr-defined]
        for field in outdated:
            if field.name not in edited:
                data.setlist(field.html_name, _as_list(field.initial))
        return [field for field in outdated if field.name in edited]


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _digest(field: forms.BoundField, value: Any) -> str:
    """Return a hash that is the same for a stored value and for what a browser posts if it is not edited."""
    with suppress(forms.ValidationError):
        value = field.field.to_python(value)
    return hashlib.sha256(repr(sorted(map(str, _as_list(value)))).encode()).hexdigest()[:16]


def _describe(field: forms.BoundField) -> str:
    """Return the stored value as the form would label it."""
    if isinstance(field.field, forms.BooleanField):
        return "ticked" if field.initial else "not ticked"
    labels = {str(value): label for value, label in getattr(field.field, "choices", ())}
    values = [str(value) for value in _as_list(field.initial) if value not in (None, "")]
    text = "; ".join(str(labels.get(value, value)) for value in values)
    return f"“{Truncator(text).chars(MAX_QUOTED_LENGTH)}”" if text else "nothing"
