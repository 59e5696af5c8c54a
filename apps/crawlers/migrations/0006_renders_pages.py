from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("crawlers", "0005_instance_replacement")]

    operations = [
        migrations.AddField(
            model_name="crawlerclass",
            name="renders_pages",
            field=models.BooleanField(default=False),
        ),
    ]
