from django.db import migrations, models


class Migration(migrations.Migration):
    """Take over the table that the `webhooks` app created, with its rows."""

    dependencies = [
        ("tenants", "0002_history_requested_since"),
        ("webhooks", "0002_move_mail_choice_to_tenants"),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    name="MailChoice",
                    fields=[
                        (
                            "membership",
                            models.OneToOneField(
                                on_delete=models.CASCADE,
                                primary_key=True,
                                serialize=False,
                                to="tenants.membership",
                            ),
                        ),
                        ("topics", models.JSONField()),
                    ],
                    options={"db_table": "webhooks_mailchoice"},
                ),
            ],
        ),
    ]
