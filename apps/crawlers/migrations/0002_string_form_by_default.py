from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("crawlers", "0001_initial")]

    operations = [
        migrations.AlterField(
            model_name="crawlerclass",
            name="signature_agent",
            field=models.CharField(default="string", max_length=20),
        ),
    ]
