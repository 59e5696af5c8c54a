from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exclusions", "0004_limits_patterns_and_jobs"),
    ]

    operations = [
        migrations.AddField(
            model_name="block",
            name="incident_uuid",
            field=models.UUIDField(db_index=True, null=True),
        ),
    ]
