"""Hides bare tokens and `;parameter` values in the URLs that cases and log checks have copied.

Records are too many to rewrite, and soon expire. `Record.url` hides theirs when it is read.

This has its own copy of the rule for hiding, so that later changes to the apps cannot affect it.
"""

import re
from typing import Any
from urllib.parse import unquote_plus

from django.conf import settings
from django.db import migrations, transaction
from django.db.models import Q

_URL_PARTS = re.compile(r"(https?://[^/]*|)([^?]*)(\??)(.*)", re.DOTALL)
_PATH_PARAMETER = re.compile(r"(?<=;)[^;/]+")
_BETWEEN_WORDS = re.compile(r"[-_.:$\[\] ]+")
_WORD = re.compile(
    r"(?:[A-Z]{0,16}|[A-Z]{0,5}[a-z]{1,16}(?:[A-Z][a-z]{2,15})*(?:[A-Z][A-Za-z]{0,2})?)[0-9]{0,2}"
)
_MAX_NAME_LENGTH = 32
_MAX_EMPTY_PAIR_LENGTH = 7


@transaction.atomic
def hide_secrets_in_copies(apps: Any, schema_editor: Any) -> None:
    permit = apps.get_model("core.ChangePermit").objects.create()
    _hide_in_column(apps.get_model("cases.CitedRecord").objects, "url")
    _hide_in_column(apps.get_model("logchecks.Line").objects, "target")
    cases = apps.get_model("cases.Case").objects
    for uuid in list(cases.filter(evidence__icontains="log_line").values_list("pk", flat=True)):
        evidence = cases.values_list("evidence", flat=True).get(pk=uuid)
        if (hidden := [_hide_in_log_line(item) for item in evidence]) != evidence:
            cases.filter(pk=uuid).update(evidence=hidden)
            # The periodic job indexes a case that has no words.
            apps.get_model("cases.CaseWords").objects.filter(case=uuid).delete()
    permit.delete()


def _hide_in_column(rows: Any, column: str) -> None:
    candidates = rows.filter(Q((f"{column}__contains", "?")) | Q((f"{column}__contains", ";")))
    urls = candidates.values_list("pk", column).iterator()
    for key, hidden in [(key, hidden) for key, url in urls if (hidden := _hide_secrets(url)) != url]:
        rows.filter(pk=key).update(**{column: hidden})


def _hide_in_log_line(item: dict[str, Any]) -> dict[str, Any]:
    """Hide secrets in evidence that a log check wrote. Other evidence is the reporter's own words."""
    if "log_line" in item and isinstance(item.get("target"), str):
        return item | {"target": _hide_secrets(item["target"])}
    return item


def _hide_secrets(url: str) -> str:
    """Replace each query value and `;parameter` value, and each name that may be a secret."""
    _, origin, path, mark, query, _ = _URL_PARTS.split(url, maxsplit=1)
    path = _PATH_PARAMETER.sub(lambda pair: _hide_pair(pair[0]), path)
    return origin + path + mark + "&".join(pair and _hide_pair(pair) for pair in query.split("&"))


def _hide_pair(pair: str) -> str:
    name, equals, value = pair.partition("=")
    decoded = unquote_plus(name)
    if decoded in settings.UCAP_KEPT_QUERY_NAMES and ";" not in value:
        return pair
    # A token with base64's padding looks like a name with an empty value.
    is_padded = value.startswith("=") or (not value and len(pair) > _MAX_EMPTY_PAIR_LENGTH)
    is_name = len(decoded) <= _MAX_NAME_LENGTH and all(map(_WORD.fullmatch, _BETWEEN_WORDS.split(decoded)))
    return f"{name}=REDACTED" if equals and is_name and not is_padded else "REDACTED"


class Migration(migrations.Migration):
    dependencies = [
        ("cases", "0001_initial"),
        ("core", "0001_initial"),
        ("logchecks", "0001_initial"),
        ("privacy", "0001_initial"),
    ]

    operations = [migrations.RunPython(hide_secrets_in_copies, migrations.RunPython.noop)]
