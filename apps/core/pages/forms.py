"""The base form, its renderer, and fields that take values as people type them."""

from datetime import UTC, datetime
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.utils.dateparse import parse_date
from rest_framework import serializers

from apps.core.api import fields
from apps.core.pages import form_tokens
from apps.core.problems import Problem

DATE_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y/%m/%d", "%d/%b/%Y")
_TYPED_WIDGETS = {"text", "textarea", "email", "url", "number", "datetime"}


class Renderer(TemplatesSetting):
    form_template_name = "forms/form.html"
    field_template_name = "forms/field.html"


class Form(forms.Form):
    """The base of every form on a page. It carries the token that `Submission` recognises repeats by."""

    # The server's messages are clearer than a browser's, and reach a screen reader.
    use_required_attribute = False
    # The HTTP status of the page that shows this form's errors.
    error_status = 400
    # True if sending the same text twice is harmless, or if the action itself refuses a duplicate.
    may_repeat = False
    # Whether it is being shown again, to ask if the same text is to be sent a second time.
    asks_to_repeat = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.label_suffix = ""
        self.once = form_tokens.generate()
        self.kind = type(self).__name__

    def values_not_to_repeat(self) -> list[Any]:
        """Return what identifies this form when it is sent again after Back, which renews its token.

        Empty unless something was typed: a button or a choice alone is often meant twice.
        """
        shown = [field for field in self.visible_fields() if field.widget_type != "password"]
        typed = (field for field in shown if field.widget_type in _TYPED_WIDGETS)
        if not any(field.data for field in typed):
            return []
        return [str(field.data).split() for field in shown]

    def add_problem(self, problem: Problem) -> None:
        """Add an action's `Problem` as errors, beside the fields that it points to if the form has them."""
        for error in problem.members.get("errors") or [{"pointer": "#", "detail": problem.detail}]:
            name = next((part for part in error["pointer"].split("/")[::-1] if part in self.fields), None)
            self.add_error(name, error["detail"])


class ApiField(forms.CharField):
    """Validates text with a serializer field, so that a page and the API accept the same values."""

    def __init__(self, serializer_field: serializers.Field[Any, Any, Any, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._serializer_field = serializer_field

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self._serializer_field.run_validation(text) if text else None
        except serializers.ValidationError as error:
            raise forms.ValidationError([str(detail) for detail in error.detail]) from None


class TimeField(forms.DateTimeField):
    """A date and time, in UTC unless it names a zone. An ambiguous date such as 01/02/2027 is refused."""

    input_formats = [
        f"{day}{clock}"
        for day in DATE_FORMATS
        for clock in ("", " %H:%M", " %H:%M:%S", ", %H:%M", ", %H:%M:%S", ":%H:%M:%S", ":%H:%M:%S %z")
    ]
    default_error_messages = {"invalid": "Enter the year first or name the month, like 2027-01-31 09:30."}

    def to_python(self, value: Any) -> datetime | None:
        text = self._normalise(value) if isinstance(value, str) else value
        moment: datetime | None = super().to_python(text)
        if moment and not fields.is_plausible(moment):
            raise forms.ValidationError(self.error_messages["invalid"])
        # PostgreSQL refuses an offset of 16 hours or more.
        return moment and moment.astimezone(UTC)

    def _normalise(self, text: str) -> str:
        return text.strip().strip(" []").upper().removesuffix(" UTC")


class EndTimeField(TimeField):
    """The end of a period. As in the API, a date alone means all of that day."""

    def __init__(self, *, exclusive: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.exclusive = exclusive

    def to_python(self, value: Any) -> datetime | None:
        moment = super().to_python(value)
        if moment and isinstance(value, str) and self._is_date(self._normalise(value)):
            return fields.end_of_day(moment, exclusive=self.exclusive)
        return moment

    def _is_date(self, text: str) -> bool:
        try:
            return bool(parse_date(text) or forms.DateField(input_formats=DATE_FORMATS).to_python(text))
        except forms.ValidationError:
            return False


class LongTextField(forms.CharField):
    """A text area whose line ends are normalised to LF."""

    widget = forms.Textarea(attrs={"rows": 5})

    def to_python(self, value: Any) -> str | None:
        return super().to_python(value and value.replace("\r\n", "\n"))
