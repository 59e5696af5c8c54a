"""Daily totals, and published reports. Neither names a site or a person, so both are kept for good."""

from uuid import uuid4

from django.db import models
from django.utils import timezone


class Measure(models.TextChoices):
    """What a total counts. The comments say what its `kind` and `detail` are."""

    # The crawler class, and the first digit of the answer's status or 0.
    REQUESTS = "requests"
    # The report type, and the case's status or "open".
    REPORTS = "reports"
    # The report type.
    UNVERIFIED = "unverified"
    # The report type, and the minutes that it took.
    RESPONSES = "responses"
    CLOSURES = "closures"
    # The report type.
    LATE_RESPONSES = "late_responses"
    LATE_CLOSURES = "late_closures"
    # A `PolicyKind` and, for a policy, "added" or "rejected".
    POLICIES = "policies"
    BREACHES = "breaches"


class PolicyKind(models.TextChoices):
    EXCLUSION = "exclusion", "Exclusions by sites"
    LIMIT = "limit", "Limits by sites"
    BLOCK = "block", "Our own blocks"


class DailyTotal(models.Model):
    """One count for one day, in UTC. `totals.py` says when it is written."""

    pk = models.CompositePrimaryKey("day", "measure", "kind", "detail")
    day = models.DateField()
    measure = models.CharField(max_length=20, choices=Measure)
    kind = models.TextField()
    detail = models.TextField(blank=True)
    count = models.BigIntegerField()


class PublishedReport(models.Model):
    """A period's totals as they were when it was published. Anyone may read its report."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    first_day = models.DateField()
    last_day = models.DateField()
    # Rows of [measure, kind, detail, count].
    totals = models.JSONField()
    requests_since = models.DateField(null=True)
    published_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["first_day", "last_day"], name="one_report_a_period")]
