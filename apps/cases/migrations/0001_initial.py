import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import apps.cases.full_text
import apps.core.database


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("tenants", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="CannedReply",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("title", models.CharField(max_length=80)),
                ("text", models.TextField()),
                ("revision", models.PositiveIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Case",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("complainant", models.EmailField(blank=True, max_length=254)),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("suspected_unauthorized_security_scan", "Suspected security scan"),
                            ("excessive_rate", "Too many requests"),
                            ("robots_txt_violation", "Ignored robots.txt"),
                            ("exclusion_violation", "Ignored an exclusion"),
                            ("unauthorized_content_use", "Unauthorised use of content"),
                            ("impersonation", "Impersonation"),
                            ("other", "Something else"),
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
                            ("closed_no_finding", "Closed, no finding"),
                            ("insufficient_evidence", "Insufficient evidence"),
                        ],
                        max_length=30,
                    ),
                ),
                ("message", models.TextField()),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("closed_at", models.DateTimeField(null=True)),
                ("appeals", models.PositiveSmallIntegerField(default=0)),
                ("under_appeal", models.BooleanField(default=False)),
                ("revision", models.PositiveIntegerField(default=0)),
                ("reporter_replied", models.BooleanField(default=False)),
                ("respond_by", models.DateTimeField(null=True)),
                ("resolve_by", models.DateTimeField(default=django.utils.timezone.now)),
                ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("remind_at", models.DateTimeField(null=True)),
                (
                    "assignee",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ServiceLevel",
            fields=[
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("suspected_unauthorized_security_scan", "Suspected security scan"),
                            ("excessive_rate", "Too many requests"),
                            ("robots_txt_violation", "Ignored robots.txt"),
                            ("exclusion_violation", "Ignored an exclusion"),
                            ("unauthorized_content_use", "Unauthorised use of content"),
                            ("impersonation", "Impersonation"),
                            ("other", "Something else"),
                        ],
                        max_length=50,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("first_response_hours", models.PositiveIntegerField(null=True)),
                ("resolution_hours", models.PositiveIntegerField(null=True)),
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
                ("known_to_reporter", models.BooleanField(default=False)),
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
                ("target_hash", models.BinaryField(default=b"")),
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
                            ("staff_reply", "Staff Reply"),
                            ("requests_added", "Requests Added"),
                            ("appealed", "Appealed"),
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
                            ("closed_no_finding", "Closed, no finding"),
                            ("insufficient_evidence", "Insufficient evidence"),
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
            name="Milestone",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "stage",
                    models.CharField(
                        choices=[("opened", "Opened"), ("responded", "Responded"), ("closed", "Closed")],
                        max_length=10,
                    ),
                ),
                ("day", models.DateField()),
                (
                    "type",
                    models.CharField(
                        choices=[
                            ("suspected_unauthorized_security_scan", "Suspected security scan"),
                            ("excessive_rate", "Too many requests"),
                            ("robots_txt_violation", "Ignored robots.txt"),
                            ("exclusion_violation", "Ignored an exclusion"),
                            ("unauthorized_content_use", "Unauthorised use of content"),
                            ("impersonation", "Impersonation"),
                            ("other", "Something else"),
                        ],
                        max_length=50,
                    ),
                ),
                ("minutes", models.PositiveIntegerField()),
                ("late", models.BooleanField()),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="milestones",
                        to="cases.case",
                    ),
                ),
            ],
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
        migrations.CreateModel(
            name="Activity",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.PositiveIntegerField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("public", "Public"),
                            ("note", "Note"),
                            ("assigned", "Assigned"),
                            ("marked_read", "Marked Read"),
                        ],
                        max_length=20,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "assignee",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "staff",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "case",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="activity",
                        to="cases.case",
                    ),
                ),
                (
                    "entry",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cases.historyentry",
                    ),
                ),
                (
                    "note",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="cases.privatenote",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="CaseWords",
            fields=[
                (
                    "case",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="index",
                        serialize=False,
                        to="cases.case",
                    ),
                ),
                ("words", apps.cases.full_text.WordsField()),
            ],
            options={
                "indexes": [apps.cases.full_text.WordsIndex(fields=["words"], name="case_by_words")],
            },
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["tenant", "created_at"], name="case_by_tenant"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["status", "created_at"], name="case_by_status"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["type", "created_at"], name="case_by_type"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(condition=models.Q(("closed_at", None)), fields=["due_at"], name="case_open"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["assignee", "due_at"],
                name="case_open_by_assignee",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["type", "assignee", "due_at", "created_at", "closed_at"],
                name="case_backlog",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("reporter_replied", True)), fields=["due_at"], name="case_replied"
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("remind_at__isnull", False)), fields=["remind_at"], name="case_to_remind"
            ),
        ),
        migrations.AddIndex(
            model_name="citedrecord",
            index=models.Index(fields=["crawler_class", "case"], name="cited_by_class"),
        ),
        migrations.AddIndex(
            model_name="citedrecord",
            index=models.Index(fields=["job", "timestamp"], name="cited_by_job"),
        ),
        migrations.AddIndex(
            model_name="milestone",
            index=models.Index(fields=["stage", "day", "type", "minutes", "late"], name="milestone_by_day"),
        ),
        migrations.AddConstraint(
            model_name="milestone",
            constraint=models.UniqueConstraint(fields=("case", "stage"), name="one_milestone_a_stage"),
        ),
        migrations.AddConstraint(
            model_name="activity",
            constraint=models.UniqueConstraint(fields=("case", "revision"), name="one_activity_a_revision"),
        ),
    ]
