import uuid

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="DailyTotal",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "day",
                        "measure",
                        "kind",
                        "detail",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("day", models.DateField()),
                (
                    "measure",
                    models.CharField(
                        choices=[
                            ("requests", "Requests"),
                            ("reports", "Reports"),
                            ("unverified", "Unverified"),
                            ("responses", "Responses"),
                            ("closures", "Closures"),
                            ("late_responses", "Late Responses"),
                            ("late_closures", "Late Closures"),
                            ("policies", "Policies"),
                            ("breaches", "Breaches"),
                        ],
                        max_length=20,
                    ),
                ),
                ("kind", models.TextField()),
                ("detail", models.TextField(blank=True)),
                ("count", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="PublishedReport",
            fields=[
                ("uuid", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("first_day", models.DateField()),
                ("last_day", models.DateField()),
                ("totals", models.JSONField()),
                ("requests_since", models.DateField(null=True)),
                ("published_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("first_day", "last_day"), name="one_report_a_period")
                ],
            },
        ),
    ]
