"""Reads an XARF abuse report from a mail's files: the JSON of versions 1 to 4, or the YAML of 0.1 and 0.2.

It does not validate against the schemas. A report with a field missing is still a complaint.
"""

import base64
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime
from itertools import islice
from mimetypes import guess_extension
from typing import Any

import yaml
from django.utils import timezone
from rest_framework.serializers import ValidationError

from apps.cases.attachments import NewFile
from apps.cases.limits import MAX_ATTACHMENTS
from apps.cases.models import ReportType
from apps.core.api.fields import DateTimeField
from apps.core.mail.addresses import canonical_email
from apps.inbox.limits import MAX_XARF_BYTES, MAX_XARF_YAML_BYTES
from apps.inbox.parsing import clean_text

MAX_FIELDS, MAX_VALUE_LENGTH = 40, 500

# By XARF's type, in lower case and without underscores or hyphens.
_TYPES = {
    **dict.fromkeys(("scraping", "webcrawler", "ddos", "dos"), ReportType.EXCESSIVE_RATE),
    **dict.fromkeys(
        ("vulnerabilityscan", "reconnaissance", "portscan", "sqlinjection", "loginattack", "exploit"),
        ReportType.SECURITY_SCAN,
    ),
    "copyright": ReportType.CONTENT_USE,
}
# The fields of a YAML report that are about the report itself, and name no site.
_ABOUT_THE_REPORT = ("Reported-From", "Schema-URL", "User-Agent")
# The one file that holds a YAML report.
YAML_FILE = "report.txt"
# Version 4's names for the earlier versions' fields.
_RENAMED = {
    "ReportClass": "category",
    "ReportType": "type",
    "Date": "timestamp",
    "FirstSeen": "first_seen",
    "SourceIp": "source_identifier",
    "SourcePort": "source_port",
    "DestinationIp": "destination_ip",
    "DestinationPort": "destination_port",
    "ReporterCaseID": "report_id",
    "ReporterNotes": "description",
    "Samples": "evidence",
    "Category": "category",
    "Report-Type": "type",
    "Report-ID": "report_id",
    "Source": "source_identifier",
    "Version": "xarf_version",
}


@dataclass(frozen=True)
class Report:
    type: ReportType
    contact: str
    description: str
    since: datetime | None
    until: datetime | None
    # Its simple fields, as one item of a case's evidence.
    fields: dict[str, str]
    samples: list[NewFile]


def find_report(files: Iterable[NewFile]) -> Report | None:
    """Return the first file that is an XARF report, or None."""
    for file in islice(files, MAX_ATTACHMENTS):
        with suppress(ValueError, RecursionError, yaml.YAMLError):
            if report := read_report(_load(file)):
                return report
    return None


def _load(file: NewFile) -> Any:
    name, size = file.name.lower(), len(file.content)
    if name.endswith(".json") and size <= MAX_XARF_BYTES:
        return json.loads(file.content)
    if name == YAML_FILE and size <= MAX_XARF_YAML_BYTES:
        # This loader makes only strings, lists and dicts.
        document = _as_dict(yaml.load(file.content, yaml.BaseLoader))  # noqa: S506
        # With aliases, a list or dict could be huge once it is written out.
        return {name: value for name, value in document.items() if isinstance(value, str)}
    return None


def read_report(document: Any) -> Report | None:
    document = _as_dict(document)
    if "xarf_version" in document:
        contact = _as_dict(document.get("reporter")).get("contact")
    elif "ReporterInfo" in document and "Report" in document:
        reporter = _as_dict(document["ReporterInfo"])
        contact = reporter.get("ReporterContactEmail") or reporter.get("ReporterOrgEmail")
        report = {_RENAMED.get(name, name): value for name, value in _as_dict(document["Report"]).items()}
        document = {"xarf_version": document.get("Version"), **report}
    elif "Reported-From" in document and "Report-Type" in document:
        contact = document["Reported-From"]
        document = {
            _RENAMED.get(name, name): value
            for name, value in document.items()
            if name not in _ABOUT_THE_REPORT
        }
    else:
        return None
    simple = [pair for pair in document.items() if isinstance(pair[1], str | int | float)]
    fields = {_shorten(name): _shorten(value) for name, value in simple[:MAX_FIELDS]}
    times = sorted(filter(None, (_read_time(document.get(name)) for name in ("first_seen", "last_seen"))))
    if len(times) < 2 and (reported := _read_time(document.get("timestamp"))):
        times = sorted([*times, reported])
    evidence = document.get("evidence")
    samples = evidence[:MAX_ATTACHMENTS] if isinstance(evidence, list) else []
    return Report(
        type=_choose_type(document),
        contact=_read_address(contact),
        description=clean_text(str(document.get("description") or "")),
        since=times[0] if times else None,
        until=times[-1] if times else None,
        fields=fields,
        samples=[file for pair in enumerate(samples, 1) if (file := _read_sample(*pair))],
    )


def _choose_type(document: dict[str, Any]) -> ReportType:
    if document.get("respects_robots_txt") is False:
        return ReportType.ROBOTS_TXT_VIOLATION
    return _TYPES.get(re.sub(r"[\s_-]", "", str(document.get("type")).lower()), ReportType.OTHER)


def _read_sample(number: int, sample: Any) -> NewFile | None:
    """Decode one piece of evidence. Version 4's is always base64, and an earlier one says if it is."""
    sample = _as_dict(sample)
    payload = sample.get("payload") or sample.get("Payload")
    if not isinstance(payload, str):
        return None
    content = payload.encode(errors="replace")
    if "payload" in sample or sample.get("Base64Encoded"):
        with suppress(ValueError):
            content = base64.b64decode(content)
    extension = guess_extension(str(sample.get("content_type") or sample.get("ContentType"))) or ""
    return NewFile(f"evidence-{number}{extension}", content)


def _read_time(value: Any) -> datetime | None:
    # A YAML report may write it as a mail does.
    with suppress(ValueError, OverflowError):
        value = parsedate_to_datetime(_shorten(value)).isoformat()
    with suppress(ValidationError):
        return min(DateTimeField().to_internal_value(value), timezone.now())
    return None


def _read_address(value: Any) -> str:
    with suppress(ValueError):
        return canonical_email(str(value).strip())
    return ""


def _shorten(value: object) -> str:
    return clean_text(str(value)[:MAX_VALUE_LENGTH])


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
