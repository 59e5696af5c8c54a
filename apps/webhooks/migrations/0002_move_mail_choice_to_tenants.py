from django.db import migrations


class Migration(migrations.Migration):
    """Give up the model but keep its table, which the `tenants` app takes over."""

    dependencies = [("webhooks", "0001_initial")]

    operations = [
        migrations.SeparateDatabaseAndState(state_operations=[migrations.DeleteModel("MailChoice")])
    ]
