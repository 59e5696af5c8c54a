"""A case, its sites, its cited records and its public history."""

from uuid import uuid4

from django.db import models
from django.db.models import Q
from django.utils import timezone

from apps.accounts.models import User
from apps.cases.states import CLOSED, Status
from apps.core.database.fields import BytewiseTextField
from apps.core.models import AppendOnly
from apps.tenants import sites
from apps.tenants.models import Claim, Tenant

# This tests `closed_at`, not the status, as a database cannot match a partial index to bound parameters.
OPEN = Q(closed_at=None)
# Staff work on a merged case through the one that it was merged into.
QUEUED = OPEN & Q(merged_into=None)

MAX_SUBJECT_LENGTH = 120

_FILTERED = ("closed_at", "merged_into", "status", "type", "assignee", "turn", "reporter_replied", "due_at")


class ReportType(models.TextChoices):
    SECURITY_SCAN = "suspected_unauthorized_security_scan", "Suspected security scan"
    EXCESSIVE_RATE = "excessive_rate", "Too many requests"
    ROBOTS_TXT_VIOLATION = "robots_txt_violation", "Ignored robots.txt"
    EXCLUSION_VIOLATION = "exclusion_violation", "Ignored an exclusion"
    CONTENT_USE = "unauthorized_content_use", "Unauthorised use of content"
    IMPERSONATION = "impersonation", "Impersonation"
    OTHER = "other", "Something else"


class Turn(models.TextChoices):
    """Who should write next in a case."""

    STAFF = "staff", "Our turn"
    REPORTER = "reporter", "Reporter's turn"
    NOBODY = "nobody", "Nobody's turn"

    @classmethod
    def after_answer(cls, status: str) -> "Turn":
        return cls.NOBODY if status in (Status.RESOLVED, Status.CLOSED_NO_FINDING) else cls.REPORTER


class Case(models.Model):
    """An abuse report: an allegation, for staff to assess. `ReportSerializer` has what its reporter sees."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    # A complaint has no tenant, only an address that nobody has confirmed.
    tenant = models.ForeignKey(Tenant, models.PROTECT, null=True, db_index=False)
    complainant = models.EmailField(blank=True)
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
    created_at = models.DateTimeField(default=timezone.now)
    # The time of the last history entry, so that it reveals nothing about private work.
    updated_at = models.DateTimeField(default=timezone.now)
    closed_at = models.DateTimeField(null=True)
    appeals = models.PositiveSmallIntegerField(default=0)
    under_appeal = models.BooleanField(default=False)

    # The rest is for staff only.
    subject = models.CharField(max_length=MAX_SUBJECT_LENGTH, blank=True)
    revision = models.PositiveIntegerField(default=0)
    # The time of the last revision, private ones included.
    last_activity_at = models.DateTimeField(default=timezone.now)
    turn = models.CharField(max_length=10, choices=Turn, default=Turn.STAFF)
    # A merged case keeps its own reporter and history. Its main case is never itself merged.
    merged_into = models.ForeignKey(
        "self", models.SET_NULL, null=True, related_name="duplicates", db_index=False
    )
    assignee = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", db_index=False)
    reporter_replied = models.BooleanField(default=False)
    # None once someone has responded.
    respond_by = models.DateTimeField(null=True)
    resolve_by = models.DateTimeField(default=timezone.now)
    # The earlier of `respond_by` and `resolve_by`.
    due_at = models.DateTimeField(default=timezone.now)
    remind_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["tenant", "created_at"], name="case_by_tenant"),
            models.Index(fields=["complainant", "created_at"], name="case_by_complainant"),
            # The queue walks one of these in order, and tests its filters without reading the table.
            models.Index(fields=["created_at", "uuid", "last_activity_at", *_FILTERED], name="case_by_age"),
            models.Index(
                fields=["last_activity_at", "uuid", "created_at", *_FILTERED], name="case_by_activity"
            ),
            models.Index(fields=["due_at"], name="case_open", condition=OPEN),
            models.Index(fields=["assignee", "due_at"], name="case_open_by_assignee", condition=OPEN),
            # This covers every column that the dashboard's backlog query reads.
            models.Index(
                fields=["type", "assignee", "due_at", "created_at", "closed_at", "merged_into"],
                name="case_backlog",
                condition=OPEN,
            ),
            models.Index(fields=["due_at"], name="case_replied", condition=Q(reporter_replied=True)),
            models.Index(fields=["merged_into"], name="case_merged", condition=Q(merged_into__isnull=False)),
            models.Index(fields=["remind_at"], name="case_to_remind", condition=Q(remind_at__isnull=False)),
        ]

    @property
    def reference(self) -> str:
        """Return a short form of the id, which the queue's search also finds."""
        return self.uuid.hex[:8]

    @property
    def title(self) -> str:
        """Return what staff see as the case's heading: its subject or, without one, its type."""
        return self.subject or self.get_type_display()

    @property
    def unverified(self) -> bool:
        """Return whether this is a complaint, whose sender has not proved that they own the site."""
        return self.tenant_id is None

    @property
    def known_origins(self) -> list[str]:
        """Return the case's origins that may be shown to its reporter."""
        return sorted(row.origin for row in self.sites.all() if row.known_to_reporter)

    @property
    def site_names(self) -> list[str]:
        """Return the sites to name to the reporter: the known ones, or else the only one they have had."""
        known = [origin.removeprefix("https://") for origin in self.known_origins]
        if known or self.tenant_id is None:
            return known
        names = {claim.name.removeprefix("www.") for claim in Claim.objects.filter(tenant_id=self.tenant_id)}
        return list(names) if len(names) == 1 else []

    @property
    def is_closed(self) -> bool:
        return self.status in CLOSED


class CaseSite(models.Model):
    """A site that a caller must own in order to open the case."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="sites")
    site = BytewiseTextField(db_index=True)
    # False if only withheld records name it.
    known_to_reporter = models.BooleanField(default=False)

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)


class CitedRecord(AppendOnly):
    """The case's own copy of a record, for staff, which outlives the original."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="records")
    request_uuid = models.UUIDField(db_index=True)
    timestamp = models.DateTimeField()
    crawler_class = models.TextField()
    method = models.TextField()
    url = models.TextField()
    target_hash = models.BinaryField(default=b"")
    source_ip = models.TextField(blank=True)
    status = models.SmallIntegerField(null=True)
    job = models.TextField(blank=True)
    withheld_from_reporter = models.BooleanField()

    class Meta:
        indexes = [
            models.Index(fields=["crawler_class", "case"], name="cited_by_class"),
            models.Index(fields=["job", "timestamp"], name="cited_by_job"),
        ]


class HistoryEntry(AppendOnly):
    """One event in a case. All of it is shown to the reporter."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        STATUS_CHANGED = "status_changed"
        REPORTER_MESSAGE = "reporter_message"
        STAFF_REPLY = "staff_reply"
        REQUESTS_ADDED = "requests_added"
        APPEALED = "appealed"

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.CASCADE, related_name="history")
    event = models.CharField(max_length=30, choices=Kind)
    status = models.CharField(max_length=30, choices=Status)
    message = models.TextField()
    # True for a reporter's text that came by mail, whose sender anyone can forge.
    by_mail = models.BooleanField(default=False)
    created_at = models.DateTimeField()
