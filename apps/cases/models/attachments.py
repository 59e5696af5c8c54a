"""Files in a case. They are in the database, so that every node and every backup has them."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.cases.models.cases import Case, HistoryEntry
from apps.cases.models.staff_only import PrivateNote

MAX_NAME_LENGTH = 120


class AttachmentManager(models.Manager["Attachment"]):
    def get_queryset(self) -> models.QuerySet["Attachment"]:
        """Leave out the content, which only a download needs."""
        return super().get_queryset().defer("content")


class Attachment(models.Model):
    """A file with a history entry, which the reporter can see, or else with a private note."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    case = models.ForeignKey(Case, models.CASCADE, related_name="attachments")
    entry = models.ForeignKey(HistoryEntry, models.CASCADE, null=True, related_name="attachments")
    note = models.ForeignKey(PrivateNote, models.CASCADE, null=True, related_name="attachments")
    from_staff = models.BooleanField()
    name = models.CharField(max_length=MAX_NAME_LENGTH)
    size = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    # Last, as SQLite reads through a row's earlier columns to reach a later one.
    content = models.BinaryField()

    objects = AttachmentManager()

    class Meta:
        ordering = ["created_at", "name"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(entry=None) ^ models.Q(note=None), name="attachment_public_or_private"
            )
        ]
