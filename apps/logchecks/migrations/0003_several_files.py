from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("logchecks", "0002_corrections_and_reports"),
    ]

    operations = [
        migrations.AddField(
            model_name="line",
            name="file",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="logcheck",
            name="last_place",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="logcheck",
            name="unread_file_notes",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="logcheck",
            name="unread_files",
            field=models.IntegerField(default=0),
        ),
    ]
