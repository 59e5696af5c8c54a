"""Hides bare tokens and `;parameter` values in the URLs that cases and log checks have copied.

Records are too many to rewrite, and soon expire. `Record.url` hides theirs when it is read.
"""

from typing import Any

from django.db import migrations, transaction
from django.db.models import Q

from apps.records.targets import hide_secrets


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
    for key, hidden in [(key, hidden) for key, url in urls if (hidden := hide_secrets(url)) != url]:
        rows.filter(pk=key).update(**{column: hidden})


def _hide_in_log_line(item: dict[str, Any]) -> dict[str, Any]:
    """Only for what a log check wrote. Other evidence is the reporter's own words."""
    if "log_line" in item and isinstance(item.get("target"), str):
        return item | {"target": hide_secrets(item["target"])}
    return item


class Migration(migrations.Migration):
    dependencies = [
        ("cases", "0001_initial"),
        ("core", "0001_initial"),
        ("logchecks", "0001_initial"),
        ("privacy", "0001_initial"),
    ]

    operations = [migrations.RunPython(hide_secrets_in_copies, migrations.RunPython.noop)]
