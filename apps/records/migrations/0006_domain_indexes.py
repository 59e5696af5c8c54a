from django.db import migrations, models

import apps.core.database.fields
from apps.records.indexes import ADDRESS_KEY, DOMAIN, IS_SUBDOMAIN, PATH_KEY, IndexExpression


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
