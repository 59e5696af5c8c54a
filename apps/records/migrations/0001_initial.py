import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.database
from apps.records.partitioning import CreateModelByDay


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Arrival",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request_uuids", models.BinaryField()),
                ("received_at", models.DateTimeField()),
                ("first_day", models.DateField()),
                ("counted", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Guesses",
            fields=[
                ("request_uuid", models.UUIDField(primary_key=True, serialize=False)),
                ("timestamp", models.DateTimeField(db_index=True)),
                ("wrong", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="JobRollup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "job", "day", "site", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("job", apps.core.database.BytewiseTextField()),
                ("day", models.DateField(db_index=True)),
                ("site", apps.core.database.BytewiseTextField()),
                ("requests", models.BigIntegerField()),
                ("first", models.DateTimeField()),
                ("last", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="ReusedId",
            fields=[
                ("uuid", models.UUIDField(primary_key=True, serialize=False)),
                ("crawler_class", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "site", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("site", apps.core.database.BytewiseTextField()),
                ("day", models.DateField(db_index=True)),
                ("counts", models.BinaryField()),
                ("paths", models.BinaryField()),
            ],
        ),
        CreateModelByDay(
            name="Tombstone",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "request_uuid",
                        "timestamp",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("request_uuid", models.UUIDField()),
                ("timestamp", models.DateTimeField()),
                ("site", apps.core.database.BytewiseTextField()),
                ("target_hash", models.BinaryField()),
            ],
            options={
                "abstract": False,
            },
        ),
        CreateModelByDay(
            name="Record",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "request_uuid",
                        "timestamp",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("request_uuid", models.UUIDField()),
                ("timestamp", models.DateTimeField()),
                ("site", apps.core.database.BytewiseTextField()),
                ("target_hash", models.BinaryField()),
                ("received_at", models.DateTimeField()),
                ("status", models.SmallIntegerField(null=True)),
                ("crawler_class", models.TextField()),
                ("method", models.TextField()),
                ("spelling", models.TextField(blank=True)),
                ("path", apps.core.database.BytewiseTextField()),
                ("source_ip", models.TextField(blank=True)),
                ("job", models.TextField(blank=True)),
            ],
            options={
                "indexes": [
                    models.Index(fields=["site", "timestamp"], name="record_by_site"),
                    models.Index(
                        models.Func(output_field=models.TextField(), template="substr(site || path, 1, 400)"),
                        name="record_by_path",
                    ),
                    models.Index(
                        models.Func(
                            output_field=models.TextField(), template="(site || '/' || source_ip || '/')"
                        ),
                        name="record_by_address",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Unlock",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request_uuid", models.UUIDField()),
                ("timestamp", models.DateTimeField(db_index=True)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("request_uuid", "tenant"), name="one_unlock")
                ],
            },
        ),
    ]
