import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exclusions", "0003_breach_notice"),
        ("tenants", "0003_move_mail_choice_from_webhooks"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="policy",
            name="one_live_policy_per_scope",
        ),
        migrations.AddField(
            model_name="feedentry",
            name="blocks_job",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="feedentry",
            name="needs_feature",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="policy",
            name="job",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="policy",
            name="pattern",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="policy",
            name="replaced_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="replaces",
                to="exclusions.policy",
            ),
        ),
        migrations.AddField(
            model_name="policy",
            name="requests_per_minute",
            field=models.PositiveIntegerField(db_default=0, default=0),
        ),
        migrations.AddIndex(
            model_name="feedentry",
            index=models.Index(
                condition=models.Q(("blocks_job", True)), fields=["crawler_class"], name="job_feed_entries"
            ),
        ),
        migrations.AddConstraint(
            model_name="policy",
            constraint=models.UniqueConstraint(
                condition=models.Q(("status__in", ("pending", "active"))),
                fields=(
                    "site",
                    "scope_type",
                    "path",
                    "pattern",
                    "job",
                    "crawler_class",
                    "by_operator",
                    "requests_per_minute",
                ),
                name="one_live_policy_per_scope",
            ),
        ),
    ]
