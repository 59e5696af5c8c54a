"""Nothing in these models is ever shown to a reporter."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.accounts.models import User
from apps.cases.full_text import WordsField, WordsIndex
from apps.cases.models.cases import Case, HistoryEntry, ReportType
from apps.core.models import AppendOnly


class PrivateNote(AppendOnly):
    uuid = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.CASCADE, related_name="notes")
    author = models.ForeignKey(User, models.PROTECT)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)


class Activity(AppendOnly):
    """One revision of a case, and who made it."""

    class Kind(models.TextChoices):
        PUBLIC = "public"
        NOTE = "note"
        ASSIGNED = "assigned"
        MARKED_READ = "marked_read"
        RENAMED = "renamed"
        MERGED = "merged"
        UNMERGED = "unmerged"
        # `entry` was written in a case that is merged into this one.
        IN_DUPLICATE = "in_duplicate"

    case = models.ForeignKey(Case, models.CASCADE, related_name="activity", db_index=False)
    revision = models.PositiveIntegerField()
    kind = models.CharField(max_length=20, choices=Kind)
    # None for the reporter, and for the portal itself.
    staff = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    entry = models.ForeignKey(HistoryEntry, models.CASCADE, null=True, related_name="+")
    note = models.ForeignKey(PrivateNote, models.CASCADE, null=True, related_name="+")
    assignee = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # The other case of a merge. It is no foreign key, as that case may expire first.
    other_case = models.UUIDField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "revision"], name="one_activity_a_revision")]


class CaseViewer(models.Model):
    """A member of staff who has lately had the case's page open."""

    case = models.ForeignKey(Case, models.CASCADE, related_name="viewers", db_index=False)
    user = models.ForeignKey(User, models.CASCADE, related_name="+", db_index=False)
    seen_at = models.DateTimeField()
    is_writing = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "user"], name="one_row_a_viewer")]


class CaseWords(models.Model):
    """The search index of one case."""

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="index")
    words = WordsField()

    class Meta:
        indexes = [WordsIndex(fields=["words"], name="case_by_words")]


class Milestone(models.Model):
    """When a case first reached a stage. It has few columns, so the dashboard reads only an index."""

    class Stage(models.TextChoices):
        OPENED = "opened"
        RESPONDED = "responded"
        CLOSED = "closed"

    case = models.ForeignKey(Case, models.CASCADE, related_name="milestones", db_index=False)
    stage = models.CharField(max_length=10, choices=Stage)
    day = models.DateField()
    type = models.CharField(max_length=50, choices=ReportType)
    minutes = models.PositiveIntegerField()
    late = models.BooleanField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["case", "stage"], name="one_milestone_a_stage")]
        indexes = [models.Index(fields=["stage", "day", "type", "minutes", "late"], name="milestone_by_day")]
