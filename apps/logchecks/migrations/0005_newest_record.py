from typing import Any

from django.db import migrations, models


def fill_in_running_checks(apps: Any, schema_editor: Any) -> None:
    """Only a check that has batches left to match needs the value."""
    for check in apps.get_model("logchecks", "LogCheck").objects.filter(state="checking"):
        check.newest_record = check.lines.aggregate(at=models.Max("recorded_at"))["at"]
        check.save(update_fields=["newest_record"])


class Migration(migrations.Migration):
    dependencies = [
        ("logchecks", "0004_zone_and_suggestions"),
    ]

    operations = [
        migrations.AddField(
            model_name="logcheck",
            name="newest_record",
            field=models.DateTimeField(null=True),
        ),
        migrations.RunPython(fill_in_running_checks, migrations.RunPython.noop),
    ]
