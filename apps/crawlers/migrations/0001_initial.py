import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.sealing
import apps.crawlers.models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="CrawlerClass",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.SlugField(unique=True)),
                ("signature_agent", models.CharField(default="dictionary", max_length=20)),
                ("covered", models.BooleanField(default=True)),
                ("paused", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("purpose", models.TextField(blank=True, default="")),
                ("fetches", models.TextField(blank=True, default="")),
                ("use_of_results", models.TextField(blank=True, default="")),
                ("user_agent", models.CharField(blank=True, default="", max_length=300)),
                ("robots_token", models.CharField(max_length=60)),
                ("obeys_robots_txt", models.BooleanField(default=True)),
                ("host_delay_seconds", models.FloatField(default=1.0)),
                ("platforms", models.JSONField(default=apps.crawlers.models.default_platforms)),
                ("backs_off", models.BooleanField(default=True)),
            ],
        ),
        migrations.CreateModel(
            name="SigningKey",
            fields=[
                ("key_id", models.CharField(max_length=43, primary_key=True, serialize=False)),
                ("seed", apps.core.sealing.SealedField()),
                ("imported", models.BooleanField(default=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("starts_at", models.DateTimeField()),
                ("handed_out", models.BooleanField(default=False)),
                ("withdrawn_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="FleetToken",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("secret_hash", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "crawler_class",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to="crawlers.crawlerclass"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Instance",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", models.UUIDField()),
                ("software", models.CharField(blank=True, max_length=100)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("last_sync_at", models.DateTimeField()),
                ("lease_expires_at", models.DateTimeField()),
                ("acknowledged", models.BigIntegerField()),
                ("unshipped_since", models.DateTimeField(null=True)),
                ("released_at", models.DateTimeField(null=True)),
                ("present", models.BooleanField(default=True)),
                (
                    "token",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="crawlers.fleettoken"
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("present", True)), fields=["created_at"], name="present_instances"
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("token", "uuid"), name="one_row_per_instance")
                ],
            },
        ),
    ]
