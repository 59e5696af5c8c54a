"""Incidents, their cases and public notices, and alerts."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.accounts.models import User
from apps.cases.models import Case


class Incident(models.Model):
    """One cause behind several cases. All of it is for staff only."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    title = models.CharField(max_length=120)
    summary = models.TextField(blank=True)
    job = models.TextField(blank=True)
    since = models.DateTimeField(null=True)
    until = models.DateTimeField(null=True)
    revision = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    closed_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.title

    @property
    def status(self) -> str:
        return "closed" if self.closed_at else "open"


class IncidentCase(models.Model):
    """Attaches a case to an incident."""

    case = models.OneToOneField(Case, models.CASCADE, primary_key=True, related_name="incident_link")
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="case_links")


class SentReply(models.Model):
    """A reply to all, and the cases that got it. Its message names no reporter."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="replies")
    author = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    message = models.TextField()
    # The status that the cases were moved to, if any.
    status = models.CharField(max_length=30, blank=True)
    cases = models.ManyToManyField(Case, related_name="+")
    sent_at = models.DateTimeField(default=timezone.now)


class Notice(models.Model):
    """A statement about an incident. All of it is shown to the public."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="notices")
    text = models.TextField()
    posted_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True, db_index=True)


class Alert(models.Model):
    """Something for staff to look at. It triggers no action."""

    class Kind(models.TextChoices):
        SPIKE = "spike"
        BREACH = "breach"

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    kind = models.CharField(max_length=10, choices=Kind)
    # The number of verified reporters in a spike, or of requests in a breach.
    count = models.PositiveIntegerField()
    # The job that most of a spike's reporters cite.
    job = models.TextField(blank=True)
    since = models.DateTimeField()
    until = models.DateTimeField()
    dismissed_at = models.DateTimeField(null=True, db_index=True)
    # The incident that was opened for it.
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="+")
