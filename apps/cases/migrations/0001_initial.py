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
            name="Case",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("suspected_unauthorized_security_scan", "Security Scan"),
                            ("excessive_rate", "Excessive Rate"),
                            ("robots_txt_violation", "Robots Txt Violation"),
                            ("exclusion_violation", "Exclusion Violation"),
                            ("unauthorized_content_use", "Content Use"),
                            ("impersonation", "Impersonation"),
                            ("other", "Other"),
                        ],
                        max_length=50,
                    ),
                ),
                ("report_message", models.TextField(blank=True)),
                ("evidence", models.JSONField(default=list)),
                ("request_uuids", models.JSONField(default=list)),
                ("origin", models.TextField(blank=True)),
                ("since", models.DateTimeField(null=True)),
                ("until", models.DateTimeField(null=True)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("received", "Received"),
                            ("triaging", "Triaging"),
                            ("investigating", "Investigating"),
                            ("resolved", "Resolved"),
                            ("closed_no_finding", "Closed No Finding"),
                            ("insufficient_evidence", "Insufficient Evidence"),
                        ],
                        max_length=30,
                    ),
                ),
                ("message", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.PROTECT, to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CaseSite",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("site", apps.core.database.BytewiseTextField(db_index=True)),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="sites", to="cases.case"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CitedRecord",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("request_uuid", models.UUIDField(db_index=True)),
                ("timestamp", models.DateTimeField()),
                ("crawler_class", models.TextField()),
                ("method", models.TextField()),
                ("url", models.TextField()),
                ("source_ip", models.TextField(blank=True)),
                ("status", models.SmallIntegerField(null=True)),
                ("job", models.TextField(blank=True)),
                ("withheld_from_reporter", models.BooleanField()),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="records", to="cases.case"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HistoryEntry",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "event",
                    models.CharField(
                        choices=[
                            ("opened", "Opened"),
                            ("status_changed", "Status Changed"),
                            ("reporter_message", "Reporter Message"),
                        ],
                        max_length=30,
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("received", "Received"),
                            ("triaging", "Triaging"),
                            ("investigating", "Investigating"),
                            ("resolved", "Resolved"),
                            ("closed_no_finding", "Closed No Finding"),
                            ("insufficient_evidence", "Insufficient Evidence"),
                        ],
                        max_length=30,
                    ),
                ),
                ("message", models.TextField()),
                ("created_at", models.DateTimeField()),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="history", to="cases.case"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="PrivateNote",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("text", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "author",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="notes", to="cases.case"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["tenant", "created_at"], name="case_by_tenant"),
        ),
    ]
