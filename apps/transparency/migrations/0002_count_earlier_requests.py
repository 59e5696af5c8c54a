"""Fills the daily totals from the rollups, which hold exactly the records that have left the arrivals."""

from collections import Counter

import msgspec
from django.db import migrations


def count_requests(apps, schema_editor):
    daily_total = apps.get_model("transparency", "DailyTotal")
    rollups = apps.get_model("records", "Rollup").objects.values_list("day", "counts")
    decode = msgspec.msgpack.Decoder(dict[tuple[str, int], list[int]]).decode
    totals = Counter()
    for day, counts in rollups.iterator():
        for (crawler_class, outcome), hours in decode(counts).items():
            totals[day, crawler_class, outcome] += sum(hours)
    daily_total.objects.bulk_create(
        daily_total(day=day, measure="requests", kind=crawler_class, detail=str(outcome), count=count)
        for (day, crawler_class, outcome), count in totals.items()
    )


class Migration(migrations.Migration):
    dependencies = [("records", "0003_misses"), ("transparency", "0001_initial")]

    operations = [migrations.RunPython(count_requests, migrations.RunPython.noop)]
