import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import apps.core.database


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Tenant",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("name", models.CharField(blank=True, max_length=80)),
                ("contact_email", models.EmailField(db_index=True, max_length=254)),
                ("contact_confirmed", models.BooleanField(default=False)),
                ("first_domain", models.CharField(max_length=253)),
                ("quota_factor", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="UsedNonce",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("used_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("member", "Member"), ("read_only", "Read-only")],
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="SiteToken",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("secret_hash", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("is_first", models.BooleanField(default=False)),
                ("lineage", models.UUIDField(default=uuid.uuid4)),
                ("name", models.CharField(blank=True, max_length=100)),
                ("permissions", models.JSONField()),
                ("sites", models.JSONField(null=True)),
                ("allowed_networks", models.JSONField(null=True)),
                ("public_key", models.JSONField(null=True)),
                ("expires_at", models.DateTimeField(db_index=True)),
                ("final_expiry", models.DateTimeField(null=True)),
                ("expiry_announced", models.BooleanField(default=False)),
                ("revoked_at", models.DateTimeField(null=True)),
                ("last_used_at", models.DateTimeField(null=True)),
                (
                    "made_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to=settings.AUTH_USER_MODEL
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="tenants.membership"
                    ),
                ),
                (
                    "parent",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="tenants.sitetoken"
                    ),
                ),
                (
                    "successor",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tenants.sitetoken",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("email", models.EmailField(db_index=True, max_length=254)),
                (
                    "role",
                    models.CharField(
                        choices=[("owner", "Owner"), ("member", "Member"), ("read_only", "Read-only")],
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                (
                    "invited_by",
                    models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="tenants.membership"),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False, on_delete=django.db.models.deletion.CASCADE, to="tenants.tenant"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Claim",
            fields=[
                ("site", apps.core.database.BytewiseTextField(db_index=True)),
                ("method", models.CharField(choices=[("dns", "Dns"), ("https", "Https")], max_length=10)),
                ("challenge_value", models.CharField(max_length=80)),
                ("next_check_at", models.DateTimeField(db_index=True, null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("check_awaited", models.BooleanField(default=False)),
                ("failed_checks", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_code", models.CharField(blank=True, max_length=30)),
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
                ("unowned_since", models.DateTimeField(null=True)),
                ("history_since", models.DateTimeField(null=True)),
                ("last_proved_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("failing_since", models.DateTimeField(null=True)),
                ("absent_since", models.DateTimeField(null=True)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, to="tenants.tenant"),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Authorization",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("secret_hash", models.CharField(max_length=64, unique=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("site", apps.core.database.BytewiseTextField(db_index=True)),
                ("method", models.CharField(choices=[("dns", "Dns"), ("https", "Https")], max_length=10)),
                ("challenge_value", models.CharField(max_length=80)),
                ("next_check_at", models.DateTimeField(db_index=True, null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("check_awaited", models.BooleanField(default=False)),
                ("failed_checks", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_code", models.CharField(blank=True, max_length=30)),
                ("requester", models.CharField(max_length=50)),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("valid", "Valid"),
                            ("disputed", "Disputed"),
                            ("expired", "Expired"),
                        ],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("expires_at", models.DateTimeField()),
                ("decided_at", models.DateTimeField(null=True)),
                ("token_issued", models.BooleanField(default=False)),
                ("contact_email", models.EmailField(max_length=254)),
                ("contact_confirmed", models.BooleanField(default=False)),
                ("code_hash", models.CharField(blank=True, max_length=32)),
                ("code_sent_at", models.DateTimeField(null=True)),
                ("wrong_codes", models.PositiveIntegerField(default=0)),
                (
                    "claim",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.PROTECT, to="tenants.claim"
                    ),
                ),
                (
                    "member",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.SET_NULL, to="tenants.membership"
                    ),
                ),
                (
                    "requested_by",
                    models.ForeignKey(
                        null=True, on_delete=django.db.models.deletion.CASCADE, to="tenants.sitetoken"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        to="tenants.tenant",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Dispute",
            fields=[
                ("site", apps.core.database.BytewiseTextField(db_index=True)),
                ("method", models.CharField(choices=[("dns", "Dns"), ("https", "Https")], max_length=10)),
                ("challenge_value", models.CharField(max_length=80)),
                ("next_check_at", models.DateTimeField(db_index=True, null=True)),
                ("checked_at", models.DateTimeField(null=True)),
                ("check_awaited", models.BooleanField(default=False)),
                ("failed_checks", models.PositiveIntegerField(default=0)),
                ("last_error", models.TextField(blank=True)),
                ("last_error_code", models.CharField(blank=True, max_length=30)),
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("with_staff", "With Staff"),
                            ("conceded", "Conceded"),
                            ("transferred", "Transferred"),
                            ("dismissed", "Dismissed"),
                            ("superseded", "Superseded"),
                        ],
                        default="open",
                        max_length=20,
                    ),
                ),
                ("holder_told", models.BooleanField(default=False)),
                ("holder_proved_at", models.DateTimeField(null=True)),
                ("deadline", models.DateTimeField()),
                ("message", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "challenger",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="disputes",
                        to="tenants.authorization",
                    ),
                ),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="disputes",
                        to="tenants.claim",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["status", "created_at"], name="dispute_desk")],
            },
        ),
        migrations.CreateModel(
            name="HistoryRequest",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("reason", models.TextField()),
                (
                    "status",
                    models.CharField(
                        choices=[("pending", "Pending"), ("granted", "Granted"), ("refused", "Refused")],
                        default="pending",
                        max_length=10,
                    ),
                ),
                ("message", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "claim",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="history_requests",
                        to="tenants.claim",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["status", "created_at"], name="history_desk")],
            },
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("tenant", "user"), name="one_membership"),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.UniqueConstraint(fields=("tenant", "email"), name="one_invitation"),
        ),
        migrations.AddConstraint(
            model_name="claim",
            constraint=models.UniqueConstraint(
                condition=models.Q(("ended_at", None)), fields=("site",), name="one_owner_at_a_time"
            ),
        ),
        migrations.AddIndex(
            model_name="authorization",
            index=models.Index(fields=["tenant", "site", "created_at"], name="attempts_of_a_tenant"),
        ),
    ]
