from datetime import date, timedelta

from django.db import migrations, models


def note_earlier_removals(apps, schema_editor):
    """Until now, only the audit log said which days had been removed."""
    entries = apps.get_model("core", "AuditEntry").objects.filter(event="records.expired")
    days = {date.fromisoformat(subject) for subject in entries.values_list("subject", flat=True)}
    if not days:
        return
    oldest = apps.get_model("records", "Tombstone").objects.aggregate(at=models.Min("timestamp"))["at"]
    forgotten = {day for day in days if oldest is None or day < oldest.date()}
    for kind, removed in {"records": days, "tombstones": forgotten}.items():
        if removed:
            apps.get_model("records", "Removal").objects.create(
                kind=kind, before=max(removed) + timedelta(days=1)
            )


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial"), ("records", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="Removal",
            fields=[
                (
                    "kind",
                    models.CharField(
                        choices=[("records", "Records"), ("tombstones", "Tombstones")],
                        max_length=10,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("before", models.DateField()),
            ],
        ),
        migrations.RunPython(note_earlier_removals, migrations.RunPython.noop),
    ]
