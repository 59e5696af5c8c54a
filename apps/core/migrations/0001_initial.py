import uuid

import django.utils.timezone
from django.db import migrations, models

import apps.core.sealing


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="ChangePermit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="HashKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("value", apps.core.sealing.SealedField()),
            ],
        ),
        migrations.CreateModel(
            name="IdempotencyKey",
            fields=[
                ("key_hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("request_hash", models.CharField(max_length=32)),
                ("reply", apps.core.sealing.SealedField(null=True)),
                ("subject", models.CharField(blank=True, db_index=True, max_length=36)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Mail",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", models.UUIDField(default=uuid.uuid4)),
                ("recipient", models.EmailField(max_length=254)),
                ("subject", models.TextField()),
                ("body", apps.core.sealing.SealedField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("attempts", models.PositiveIntegerField(default=0)),
                ("refused", models.BooleanField(default=False)),
                ("due_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("event", models.CharField(max_length=40)),
                ("actor", models.CharField(max_length=80)),
                ("tenant", models.UUIDField(null=True)),
                ("address", models.GenericIPAddressField(null=True)),
                ("subject", models.TextField()),
                ("detail", models.JSONField(default=dict)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("event", "api.call"), _negated=True),
                        fields=["at"],
                        name="audit_by_time",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), _negated=True),
                        fields=["tenant", "at"],
                        name="audit_by_tenant",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), _negated=True),
                        fields=["actor", "at"],
                        name="audit_by_actor",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), _negated=True),
                        fields=["event", "at"],
                        name="audit_by_event",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), _negated=True),
                        fields=["subject", "at"],
                        name="audit_by_subject",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), ("tenant__isnull", False)),
                        fields=["tenant", "at"],
                        name="audit_calls_by_tenant",
                    ),
                    models.Index(
                        condition=models.Q(("event", "api.call"), ("tenant", None)),
                        fields=["actor", "at"],
                        name="audit_calls_by_actor",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                ("day", models.DateField()),
                ("used", models.PositiveIntegerField()),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("key", "day"), name="one_tally_a_day")],
            },
        ),
    ]
