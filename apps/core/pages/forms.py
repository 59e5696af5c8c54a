"""The base form, its renderer, and fields that take values as people type them."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Any

from django import forms
from django.forms.renderers import TemplatesSetting
from django.utils import timezone
from django.utils.dateparse import parse_date
from rest_framework import serializers

from apps.core.api import fields
from apps.core.pages import form_tokens, time_zones
from apps.core.problems import Problem

DATE_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y", "%Y/%m/%d", "%d/%b/%Y")
_TYPED_WIDGETS = {"text", "textarea", "email", "url", "number", "datetime"}
# The end of a time as `time_zones.format_time` writes it.
_ZONE_SUFFIX = re.compile(r"(?<=\d) (?:UTC(?P<offset>[+-]\d\d:\d\d)?|(?P<abbreviation>[A-Z]{3,5}))$")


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
        # This chooses a phone's keyboard, and tells `forms/field.html` to show the legal links.
        if isinstance(serializer_field, serializers.EmailField):
            self.widget.attrs.setdefault("inputmode", "email")

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self._serializer_field.run_validation(text) if text else None
        except serializers.ValidationError as error:
            raise forms.ValidationError([str(detail) for detail in error.detail]) from None


class TimeField(forms.DateTimeField):
    """A date and time, in `zone` unless it names another. An ambiguous date such as 01/02/2027 is refused."""

    zone: tzinfo = UTC
    input_formats = [
        f"{day}{clock}"
        for day in DATE_FORMATS
        for clock in ("", " %H:%M", " %H:%M:%S", ", %H:%M", ", %H:%M:%S", ":%H:%M:%S", ":%H:%M:%S %z")
    ]
    default_error_messages = {
        "invalid": "Enter the year first or name the month, like 2027-01-31 09:30.",
        "ambiguous_timezone": "The clocks changed then. Add the offset, like 2027-10-31 02:30 +01:00.",
        "other_zone": "Give the zone as an offset, like 2027-01-31 09:30 +01:00.",
    }

    def prepare_value(self, value: Any) -> Any:
        with timezone.override(self.zone):
            return super().prepare_value(value)

    def to_python(self, value: Any) -> datetime | None:
        moment = self._parse(value)
        # PostgreSQL refuses an offset of 16 hours or more.
        return moment and moment.astimezone(UTC)

    def _parse(self, value: Any) -> datetime | None:
        """Return the time in the zone that it was typed in."""
        text, zone, abbreviation = self._split_zone(value) if isinstance(value, str) else (value, UTC, None)
        try:
            with timezone.override(zone):
                moment: datetime | None = super().to_python(text)
        except forms.ValidationError as error:
            code = "ambiguous_timezone" if error.code == "ambiguous_timezone" else "invalid"
            raise forms.ValidationError(self.error_messages[code]) from None
        if moment and not fields.is_plausible(moment):
            raise forms.ValidationError(self.error_messages["invalid"])
        # An abbreviation such as IST means several zones, so only that of the field's own is taken.
        if moment and abbreviation and abbreviation != f"{moment:%Z}".upper():
            raise forms.ValidationError(self.error_messages["other_zone"])
        return moment

    def _split_zone(self, text: str) -> tuple[str, tzinfo, str | None]:
        """Return the text without its zone's name, the zone to read it in, and any abbreviation it had."""
        text = text.strip().strip(" []").upper()
        if not (suffix := _ZONE_SUFFIX.search(text)):
            return text, self.zone, None
        zone = self.zone if suffix["abbreviation"] else UTC
        if offset := suffix["offset"]:
            try:
                zone = datetime.strptime(offset, "%z").tzinfo or UTC
            except ValueError:
                raise forms.ValidationError(self.error_messages["other_zone"]) from None
        return text[: suffix.start()], zone, suffix["abbreviation"]


class EndTimeField(TimeField):
    """The end of a period. As in the API, a date alone means all of that day."""

    def __init__(self, *, exclusive: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.exclusive = exclusive

    def _parse(self, value: Any) -> datetime | None:
        moment = super()._parse(value)
        if moment and isinstance(value, str) and self._is_date(self._split_zone(value)[0]):
            return fields.end_of_day(moment, exclusive=self.exclusive)
        return moment

    def _is_date(self, text: str) -> bool:
        try:
            return bool(parse_date(text) or forms.DateField(input_formats=DATE_FORMATS).to_python(text))
        except forms.ValidationError:
            return False


class ZoneField(forms.Field):
    """The hidden name of a form's zone. It shows its initial value, whatever was sent."""

    widget = forms.HiddenInput

    def bound_data(self, data: Any, initial: Any) -> Any:
        return initial

    def has_changed(self, initial: Any, data: Any) -> bool:
        return False


class LocalTimesForm(Form):
    """A form whose `TimeField`s are in the reader's zone, which it adds to their labels.

    The zone is sent back with the form, so a time means what its label said, also in a bookmark or after a
    journey. A link that has times but no zone is in UTC.
    """

    zone = ZoneField(required=False)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        times = {name: field for name, field in self.fields.items() if isinstance(field, TimeField)}
        zone = time_zones.get_reader_zone()
        if any(self.data.get(name) for name in times):
            zone = time_zones.parse_zone(self.data.get("zone", "")) or time_zones.UTC_ZONE
        self.fields["zone"].initial = zone.key
        for field in times.values():
            field.zone = zone
            field.label = f"{field.label} ({time_zones.describe_zone(zone)})"

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_bound:
            self.cleaned_data.pop("zone", None)


class LongTextField(forms.CharField):
    """A text area whose line ends are normalised to LF."""

    widget = forms.Textarea(attrs={"rows": 5})

    def to_python(self, value: Any) -> str | None:
        return super().to_python(value and value.replace("\r\n", "\n"))
