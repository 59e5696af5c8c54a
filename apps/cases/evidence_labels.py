"""Puts a case's evidence into words for its reporter."""

from contextlib import suppress
from typing import Any

from rest_framework.serializers import ValidationError

from apps.core.api import fields
from apps.core.pages.time_zones import format_time
from apps.core.templatetags.portal import http_status, words

# For the names that the portal and the `ucap` command write. An API client may use any others.
_LABELS = {
    "lines_of_this_kind_in_the_log": "Lines like these in the log",
    "log_file": "File",
    "log_line": "Line",
    "request_uuid": "Request id",
    "source_ip": "IP address",
    "status": "Your site answered",
    "target": "Path",
    "timestamp": "Time",
    "url": "Address",
}
_RESULTS = {
    "recognised": "in the crawler's records",
    "different": "the id is the crawler's, but the details differ",
    "not_recognised": "no match in the crawler's records",
    "withheld": "the id is the crawler's, from before you added the site",
    "expired": "the id is the crawler's, but its record has expired",
    "unchecked": "not checked",
}


def label_evidence(item: dict[str, Any]) -> list[tuple[str, Any]]:
    """Return a label and a readable value for each member of a piece of evidence."""
    return [(_LABELS.get(name) or words(name), _format_value(name, value)) for name, value in item.items()]


def _format_value(name: str, value: Any) -> Any:
    if name == "timestamp":
        with suppress(ValidationError):
            return format_time(fields.DateTimeField().to_internal_value(value), "seconds")
    if name == "status" and isinstance(value, int):
        return http_status(value)
    if name == "result" and isinstance(value, str):
        return _RESULTS.get(value, value)
    return value
