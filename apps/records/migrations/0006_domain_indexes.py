from django.db import migrations, models

import apps.core.database.fields
from apps.core.database.prepared import fetch_all
from apps.records.hashed_indexes import DEFINITIONS
from apps.records.indexes import ADDRESS_KEY, DOMAIN, IS_SUBDOMAIN, PATH_KEY, IndexExpression


class OnlyOnSQLite(migrations.SeparateDatabaseAndState):
    def __init__(self, operations):
        super().__init__(database_operations=operations, state_operations=operations)

    def database_forwards(self, app_label, schema_editor, from_state, to_state):
        if schema_editor.connection.vendor == "sqlite":
            super().database_forwards(app_label, schema_editor, from_state, to_state)


def start_hashed_indexes(apps, schema_editor):
    """Give new days the new indexes. No record is read: `store/reindexing.py` sees to the stored days."""
    if schema_editor.connection.vendor != "postgresql":
        return
    has_days = bool(fetch_all("SELECT 1 FROM pg_inherits WHERE inhparent = 'records_record'::regclass"))
    for name in ("record_by_site", "record_by_path", "record_by_address"):
        schema_editor.execute(
            f"ALTER INDEX {name} RENAME TO old_{name}" if has_days else f"DROP INDEX {name}"
        )
    for name, definition in DEFINITIONS.items():
        schema_editor.execute(f"CREATE INDEX {name} ON ONLY records_record {definition}")


class Migration(migrations.Migration):
    dependencies = [
        ("records", "0005_queued_batches"),
    ]

    operations = [
        migrations.CreateModel(
            name="DomainRollup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "site", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("site", apps.core.database.fields.BytewiseTextField()),
                ("day", models.DateField()),
                ("counts", models.BinaryField()),
                ("hosts", models.IntegerField()),
                ("leaders", models.BinaryField()),
            ],
        ),
        OnlyOnSQLite(
            [
                migrations.RemoveIndex(
                    model_name="record",
                    name="record_by_path",
                ),
                migrations.RemoveIndex(
                    model_name="record",
                    name="record_by_address",
                ),
                migrations.AddIndex(
                    "record", models.Index(IndexExpression(template=PATH_KEY), name="record_by_path")
                ),
                migrations.AddIndex(
                    "record", models.Index(IndexExpression(template=ADDRESS_KEY), name="record_by_address")
                ),
                migrations.AddIndex(
                    "record",
                    models.Index(
                        IndexExpression(template=DOMAIN),
                        models.F("timestamp"),
                        condition=models.Q(
                            IndexExpression(template=IS_SUBDOMAIN, output_field=models.BooleanField())
                        ),
                        name="record_by_domain",
                    ),
                ),
            ]
        ),
        migrations.RunPython(start_hashed_indexes),
    ]
