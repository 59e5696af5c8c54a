"""The forms for checking a log and acting on the result."""

from collections.abc import Sequence
from datetime import tzinfo
from typing import Any

from django import forms
from django.http import QueryDict

from apps.cases.forms.site import ReportForm
from apps.cases.models import ReportType
from apps.core.pages.forms import ApiField, Form
from apps.logchecks import limits
from apps.logchecks.filtering import CrawlerLineFilter
from apps.logchecks.models import Result
from apps.logchecks.uploads import TOO_LARGE, TOO_MANY
from apps.tenants.api.serializers.fields import PastedOriginField
from apps.tenants.models import Claim
from ucap.logs import LogError
from ucap.logs.log_format import parse_log_format
from ucap.logs.times import read_zone


class LogOptionsForm(Form):
    """The options for reading a log.

    They must precede the file in the page, since it is read as it arrives.
    """

    behind_proxy = forms.BooleanField(
        required=False, label="My log has a CDN's addresses, so do not compare addresses"
    )
    zone = forms.CharField(
        required=False,
        max_length=60,
        label="Time zone",
        help_text="For times that do not name one. Like UTC, Europe/Paris or +02:00.",
    )
    day_first = forms.TypedChoiceField(
        required=False,
        label="What 01/02/2027 means",
        choices=[("", "My log has no such dates"), ("day", "1 February"), ("month", "2 January")],
        coerce=lambda first: first == "day",
        empty_value=None,
    )
    id_field = forms.CharField(
        required=False,
        max_length=100,
        label="Id field",
        help_text="If you log our request id under a name of your own: that name, or its place after the "
        "user agent, like 2.",
    )
    log_format = forms.CharField(
        required=False,
        label="Your own log format",
        help_text="Only if we cannot read your log: paste the log_format line from nginx's configuration, or "
        "the LogFormat line from Apache's.",
        widget=forms.Textarea(attrs={"rows": 3, "class": "code", "spellcheck": "false"}),
    )

    def clean_log_format(self) -> str:
        text: str = self.cleaned_data["log_format"]
        if text:
            try:
                parse_log_format(text, self.cleaned_data.get("id_field"))
            except LogError as error:
                raise forms.ValidationError(str(error)) from None
        return text

    def clean_zone(self) -> tzinfo | None:
        text = self.cleaned_data["zone"]
        zone = read_zone(text)
        if text and not zone:
            raise forms.ValidationError("Enter a time zone like UTC, Europe/Paris or +02:00.")
        return zone

    def make_line_filter(self) -> CrawlerLineFilter:
        return CrawlerLineFilter(**{name: self.cleaned_data[name] for name in LogOptionsForm.base_fields})


def make_line_filter(fields: QueryDict) -> CrawlerLineFilter:
    """Return the filter for an upload, given the fields posted before the file.

    If they are invalid, the filter ignores the file and has an error.
    """
    form = LogOptionsForm(fields)
    if form.is_valid():
        return form.make_line_filter()
    failed = CrawlerLineFilter()
    failed.error = "Choose the file again."
    return failed


class LogFilesInput(forms.FileInput):
    """Lets the user choose several files. The upload handler's last result stands for them all."""

    allow_multiple_selected = True

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return files.get(name)


class CheckForm(LogOptionsForm):
    """A log to check, uploaded or pasted. Cleaning puts its lines in `cleaned_data["line_filter"]`."""

    site = forms.ChoiceField(
        required=False,
        label="Which site is the log from?",
        help_text="Many logs do not say. It helps us to check lines that have no request id.",
        error_messages={"invalid_choice": "Choose one of your sites."},
    )
    file = forms.FileField(
        required=False,
        label="Upload a log",
        help_text=f"One file or several, up to {limits.MAX_FILE_BYTES // limits.MB} MB in all. "
        "There is no need to unpack .zip, .tar, .gz, .bz2, .xz or .zst files.",
        widget=LogFilesInput(
            attrs={
                "data-most-bytes": limits.MAX_FILE_BYTES,
                "data-too-large": TOO_LARGE,
                "data-most-files": limits.MAX_UPLOADED_FILES,
                "data-too-many": TOO_MANY,
            }
        ),
        error_messages={"empty": "That file is empty. Choose another."},
    )
    text = forms.CharField(
        required=False,
        strip=False,
        label="Or paste log lines or request ids",
        widget=forms.Textarea(attrs={"rows": 7, "class": "code", "spellcheck": "false"}),
        error_messages={"null_characters_not_allowed": "Paste plain text, or upload the file."},
    )

    # Checking the same lines again may give a newer answer.
    may_repeat = True

    def __init__(self, *args: Any, claims: Sequence[Claim], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        choices = [("", "Any of my sites"), *((claim.site, claim.description) for claim in claims)]
        self.fields["site"].choices = choices  # type: ignore[attr-defined]

    @property
    def has_options(self) -> bool:
        """Return whether any reading option is set, so that the page shows them expanded."""
        return any(self[name].value() for name in LogOptionsForm.base_fields)

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if self.errors:
            return data
        file, text = data["file"], data["text"].strip() and data["text"]
        if file and text:
            self.add_error("text", "Upload a file or paste text, not both.")
        elif not (file or text):
            self.add_error("text", "Choose a file, or paste some log lines or request ids.")
        else:
            data["line_filter"] = line_filter = file.line_filter if file else self.make_line_filter()
            if text:
                line_filter.read([("", iter([text.encode()]))])
            if line_filter.error:
                self.add_error("file" if file else "text", line_filter.error)
        return data


class RowsQueryForm(forms.Form):
    """The query string of a result page."""

    result = forms.TypedChoiceField(choices=Result.choices, coerce=Result, empty_value=None, required=False)
    cursor = forms.IntegerField(min_value=0, max_value=limits.MAX_KEPT_LINES, required=False)


class RequestsReportForm(ReportForm):
    """A report about the requests that the operator did send."""

    type = forms.ChoiceField(
        label="What is the problem?",
        choices=[
            ("", "Choose one"),
            *(choice for choice in ReportType.choices if choice[0] != ReportType.IMPERSONATION),
        ],
        error_messages=ReportForm.base_fields["type"].error_messages,
    )


class ImpersonationForm(ReportForm):
    """A report about the requests that only claimed to be the operator's."""

    field_order = ["origin"]

    type = None  # type: ignore[assignment]
    origin = ApiField(
        PastedOriginField(), label="Site", error_messages={"required": "Enter the site's address."}
    )


class ExcludeForm(Form):
    """Names the line whose path is to be excluded."""

    may_repeat = True

    position = forms.IntegerField(min_value=0, max_value=limits.MAX_KEPT_LINES, label="Line")


class DeleteForm(Form):
    """Confirms that a check is to be deleted."""
