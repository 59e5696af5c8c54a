from django.db import migrations, models


def store_uncompressed(apps, schema_editor):
    """A queued batch is kept for seconds, so compressing it would only cost time."""
    if schema_editor.connection.vendor == "postgresql":
        schema_editor.execute(
            "ALTER TABLE records_queuedbatch ALTER records SET STORAGE EXTERNAL, ALTER sites SET STORAGE EXTERNAL"
        )


class Migration(migrations.Migration):
    dependencies = [
        ("records", "0004_shipments"),
    ]

    operations = [
        migrations.CreateModel(
            name="QueuedBatch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("shard", models.SmallIntegerField()),
                ("received_at", models.DateTimeField()),
                ("sites", models.TextField()),
                ("size", models.IntegerField()),
                ("counted", models.BooleanField(default=False)),
                ("records", models.BinaryField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("counted", False)),
                        fields=["shard", "id"],
                        name="uncounted_batches",
                    ),
                    models.Index(
                        condition=models.Q(("counted", True)), fields=["id"], name="unchecked_batches"
                    ),
                ],
            },
        ),
        migrations.RunPython(store_uncompressed, migrations.RunPython.noop),
    ]
