import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import apps.core.database


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="FeedFloor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("version", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("noticed_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("leases_end_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="FeedEntry",
            fields=[
                ("version", models.BigIntegerField(primary_key=True, serialize=False)),
                ("cursor", models.CharField(max_length=100)),
                ("crawler_class", models.CharField(max_length=50)),
                ("change", models.TextField()),
                ("ended_at_version", models.BigIntegerField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("ended_at_version__isnull", False)),
                        fields=["ended_at_version"],
                        name="ended_feed_entries",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("by_operator", models.BooleanField(default=False)),
                ("site", apps.core.database.BytewiseTextField()),
                ("scope_type", models.CharField(max_length=20)),
                ("path", models.TextField(blank=True)),
                ("requested_path", models.TextField(blank=True)),
                ("crawler_class", models.CharField(max_length=50)),
                ("duration", models.CharField(max_length=40)),
                ("expires_at", models.DateTimeField(null=True)),
                ("reason", models.TextField(blank=True)),
                ("related_request_uuid", models.UUIDField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("active", "Active"),
                            ("rejected", "Rejected"),
                            ("revoking", "Revoking"),
                            ("revoked", "Revoked"),
                        ],
                        max_length=10,
                    ),
                ),
                ("rejection_reason", models.TextField(blank=True)),
                ("version", models.BigIntegerField(default=0)),
                ("settles_by", models.DateTimeField(null=True)),
                ("active_since", models.DateTimeField(null=True)),
                ("active_until", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Breach",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request_uuid", models.UUIDField()),
                ("timestamp", models.DateTimeField()),
                ("found_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "policy",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="exclusions.policy"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                ("uuid", models.UUIDField(primary_key=True, serialize=False)),
                ("case_uuid", models.UUIDField(db_index=True, null=True)),
                ("reason", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("lift_reason", models.TextField(blank=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "lifted_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "policy",
                    models.OneToOneField(on_delete=django.db.models.deletion.CASCADE, to="exclusions.policy"),
                ),
            ],
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["site", "created_at"], name="policy_by_site"),
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["site", "path"], name="policy_by_path"),
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["created_at"], name="policy_by_age"),
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["status", "created_at"], name="policy_by_status"),
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["status", "expires_at"], name="policy_by_expiry"),
        ),
        migrations.AddIndex(
            model_name="policy",
            index=models.Index(fields=["status", "version"], name="policy_by_version"),
        ),
        migrations.AddConstraint(
            model_name="policy",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ("pending", "active"))),
                fields=("site", "scope_type", "path", "crawler_class", "by_operator"),
                name="one_live_policy_per_scope",
            ),
        ),
        migrations.AddIndex(
            model_name="breach",
            index=models.Index(fields=["policy", "timestamp"], name="breach_by_policy"),
        ),
        migrations.AddConstraint(
            model_name="breach",
            constraint=models.UniqueConstraint(
                fields=("policy", "request_uuid"), name="one_breach_per_request"
            ),
        ),
    ]
