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
            name="MailChoice",
            fields=[
                (
                    "membership",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        serialize=False,
                        to="tenants.membership",
                    ),
                ),
                ("topics", models.JSONField()),
            ],
        ),
        migrations.CreateModel(
            name="Webhook",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("lineage", models.UUIDField(null=True)),
                ("sites", models.JSONField(null=True)),
                ("topics", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("sealed_url", apps.core.sealing.SealedField()),
                ("secret", apps.core.sealing.SealedField()),
                ("former_secret", apps.core.sealing.SealedField(null=True)),
                ("former_secret_expires_at", models.DateTimeField(null=True)),
                (
                    "paused",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("failing", "It accepted no message for 3 days"),
                            ("gone", "It answered 410 Gone, which asks us to stop"),
                            ("access_ended", "The person or token that added it no longer has access"),
                        ],
                        max_length=20,
                    ),
                ),
                ("failing_since", models.DateTimeField(null=True)),
                ("busy_until", models.DateTimeField(default=django.utils.timezone.now)),
                ("resting_until", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "member",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="tenants.membership"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("type", models.CharField(max_length=60)),
                ("subject", models.UUIDField(db_index=True)),
                ("data", models.JSONField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "outcome",
                    models.CharField(
                        choices=[("pending", "Pending"), ("delivered", "Delivered"), ("failed", "Failed")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now, null=True)),
                ("failures", models.PositiveIntegerField(default=0)),
                ("attempts", models.JSONField(default=list)),
                (
                    "webhook",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="webhooks.webhook",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["webhook", "created_at"], name="delivery_log"),
                    models.Index(
                        condition=models.Q(("due_at__isnull", False)),
                        fields=["webhook", "due_at"],
                        name="delivery_queue",
                    ),
                ],
            },
        ),
    ]
