"""Gives existing cases a subject, a time of last activity, and whose turn it is."""

from typing import Any

from django.db import migrations
from django.db.models import Exists, F, OuterRef, Q, Subquery
from django.db.models.functions import Coalesce

from apps.cases.subjects import make_subject

BATCH_SIZE = 500
# What a change of status said when staff wrote nothing, which is no answer.
STANDARD_MESSAGES = ["We are assessing your report.", "We are investigating."]


def fill_fields(apps: Any, schema_editor: Any) -> None:
    cases = apps.get_model("cases", "Case").objects
    activity = apps.get_model("cases", "Activity").objects.filter(case=OuterRef("pk"))
    last_activity = Subquery(activity.order_by("-revision").values("created_at")[:1])
    cases.update(last_activity_at=Coalesce(last_activity, F("updated_at")))

    history = apps.get_model("cases", "HistoryEntry").objects
    answered_last = history.filter(
        Q(event="staff_reply") | (Q(event="status_changed") & ~Q(message__in=STANDARD_MESSAGES)),
        case=OuterRef("pk"),
        created_at=OuterRef("updated_at"),
    )
    answered = cases.filter(reporter_replied=False)
    answered.filter(status__in=["resolved", "closed_no_finding"]).update(turn="nobody")
    answered.filter(status="insufficient_evidence").update(turn="reporter")
    answered.filter(Exists(answered_last), closed_at=None).update(turn="reporter")

    with_text = cases.exclude(report_message__in=["", "REDACTED"]).only("report_message").order_by("pk")
    batch = list(with_text[:BATCH_SIZE])
    while batch:
        for case in batch:
            case.subject = make_subject(case.report_message)
        cases.bulk_update(batch, ["subject"])
        batch = list(with_text.filter(pk__gt=batch[-1].pk)[:BATCH_SIZE])


class Migration(migrations.Migration):
    dependencies = [("cases", "0002_desk_fields")]
    operations = [migrations.RunPython(fill_fields, migrations.RunPython.noop)]
