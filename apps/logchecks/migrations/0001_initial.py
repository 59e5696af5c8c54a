import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.sealing


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="LogCheck",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("actor", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField(db_index=True)),
                (
                    "state",
                    models.CharField(
                        choices=[("checking", "Checking"), ("done", "Done"), ("failed", "Failed")],
                        default="checking",
                        max_length=10,
                    ),
                ),
                ("file_name", models.TextField(blank=True)),
                ("site", models.TextField(blank=True)),
                ("lines_read", models.BigIntegerField()),
                ("kept", models.IntegerField()),
                ("is_cut_short", models.BooleanField()),
                ("of_other_operators", models.IntegerField()),
                ("unreadable", models.IntegerField()),
                ("unreadable_lines", models.JSONField()),
                ("untimed", models.IntegerField()),
                ("untimed_example", models.TextField(blank=True)),
                ("counts", models.JSONField(default=dict)),
                ("note_counts", models.JSONField(default=dict)),
                ("claims", models.JSONField(default=dict)),
                ("oldest_record", models.DateTimeField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                ("content", apps.core.sealing.SealedField()),
                ("tries", models.IntegerField(default=0)),
                (
                    "log_check",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="batches",
                        to="logchecks.logcheck",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.IntegerField()),
                ("number", models.BigIntegerField()),
                ("request_uuid", models.UUIDField(null=True)),
                ("method", models.TextField(blank=True)),
                ("host", models.TextField(blank=True)),
                ("target", models.TextField(blank=True)),
                ("source_ip", models.TextField(blank=True)),
                ("timestamp", models.DateTimeField(null=True)),
                ("status", models.SmallIntegerField(null=True)),
                ("site", models.TextField(blank=True)),
                (
                    "result",
                    models.CharField(
                        choices=[
                            ("recognised", "Recognised"),
                            ("matched", "Probably ours"),
                            ("different", "Recognised but different"),
                            ("not_recognised", "Not recognised"),
                            ("withheld", "Withheld"),
                            ("expired", "Expired"),
                            ("unchecked", "Not checked"),
                        ],
                        max_length=20,
                    ),
                ),
                ("mismatches", models.TextField(blank=True)),
                ("not_compared", models.TextField(blank=True)),
                ("notes", models.TextField(blank=True)),
                ("recorded_at", models.DateTimeField(null=True)),
                (
                    "log_check",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="lines",
                        to="logchecks.logcheck",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["log_check", "result", "position"], name="line_by_result"),
                    models.Index(fields=["log_check", "request_uuid"], name="line_by_request"),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("log_check", "position"), name="one_line_a_position")
                ],
            },
        ),
    ]
