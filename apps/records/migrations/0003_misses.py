from django.db import migrations, models

import apps.core.database.fields


class Migration(migrations.Migration):
    dependencies = [
        ("records", "0002_removal"),
    ]

    operations = [
        migrations.CreateModel(
            name="Misses",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "site", "day", blank=True, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("site", apps.core.database.fields.BytewiseTextField()),
                ("day", models.DateField()),
                ("fingerprints", models.BinaryField()),
            ],
        ),
        migrations.DeleteModel(
            name="Guesses",
        ),
    ]
