from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.accounts.models import User
from apps.cases.states import Status
from apps.core.database import BytewiseTextField
from apps.core.models import AppendOnly
from apps.tenants.models import Tenant


class ReportType(models.TextChoices):
    SECURITY_SCAN = "suspected_unauthorized_security_scan"
    EXCESSIVE_RATE = "excessive_rate"
    ROBOTS_TXT_VIOLATION = "robots_txt_violation"
    EXCLUSION_VIOLATION = "exclusion_violation"
    CONTENT_USE = "unauthorized_content_use"
    IMPERSONATION = "impersonation"
    OTHER = "other"


class Case(models.Model):
    """An abuse report: an allegation, for staff to assess."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT, db_index=False)
    type = models.CharField(max_length=50, choices=ReportType)
    report_message = models.TextField(blank=True)
    evidence = models.JSONField(default=list)
    request_uuids = models.JSONField(default=list)
    # As the reporter named them. The origins of its records are in `CaseSite`, and may be withheld.
    origin = models.TextField(blank=True)
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)

    status = models.CharField(max_length=30, choices=Status)
    message = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["tenant", "created_at"], name="case_by_tenant")]


class CaseSite(models.Model):
    """A site that a caller must own in order to open the case."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="sites")
    site = BytewiseTextField(db_index=True)


class CitedRecord(AppendOnly):
    """The case's own copy of a record, for staff, which outlives the original."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="records")
    request_uuid = models.UUIDField(db_index=True)
    timestamp = models.DateTimeField()
    crawler_class = models.TextField()
    method = models.TextField()
    url = models.TextField()
    source_ip = models.TextField(blank=True)
    status = models.SmallIntegerField(null=True)
    job = models.TextField(blank=True)
    withheld_from_reporter = models.BooleanField()


class HistoryEntry(AppendOnly):
    """Everything here is shown to the reporter."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        STATUS_CHANGED = "status_changed"
        REPORTER_MESSAGE = "reporter_message"

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.CASCADE, related_name="history")
    event = models.CharField(max_length=30, choices=Kind)
    status = models.CharField(max_length=30, choices=Status)
    message = models.TextField()
    created_at = models.DateTimeField()


class PrivateNote(AppendOnly):
    """Nothing here is ever shown to the reporter."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.CASCADE, related_name="notes")
    author = models.ForeignKey(User, models.PROTECT)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
