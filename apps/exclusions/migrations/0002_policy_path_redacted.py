from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("exclusions", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="path_redacted",
            field=models.BooleanField(db_default=False, default=False),
        ),
    ]
