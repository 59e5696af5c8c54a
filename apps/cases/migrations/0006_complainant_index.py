from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("cases", "0005_queue_indexes")]

    operations = [
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["complainant", "created_at"], name="case_by_complainant"),
        ),
    ]
