import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("incidents", "0002_sent_replies")]

    operations = [
        migrations.RenameModel("Attachment", "IncidentCase"),
        migrations.AlterField(
            model_name="incidentcase",
            name="case",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                primary_key=True,
                related_name="incident_link",
                serialize=False,
                to="cases.case",
            ),
        ),
        migrations.AlterField(
            model_name="incidentcase",
            name="incident",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="case_links",
                to="incidents.incident",
            ),
        ),
    ]
