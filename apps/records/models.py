from django.db import models
from django.utils import timezone

from apps.core.database import BytewiseTextField
from apps.core.models import AppendOnly
from apps.tenants.models import Tenant


class Trace(AppendOnly):
    """What is known of a request for as long as anything is. Partitioned by day on PostgreSQL."""

    # A partitioned table's key must hold the time, so a reused id can have several rows.
    pk = models.CompositePrimaryKey("request_uuid", "timestamp")
    request_uuid = models.UUIDField()
    timestamp = models.DateTimeField()
    site = BytewiseTextField()
    target_hash = models.BinaryField()

    class Meta:
        abstract = True

    @property
    def redacted(self) -> bool:
        return not self.target_hash


class Record(Trace):
    received_at = models.DateTimeField()
    status = models.SmallIntegerField(null=True)
    crawler_class = models.TextField()
    method = models.TextField()
    url = models.TextField()
    # Normalised, and with a trailing slash, so that a prefix of whole segments is one range.
    path = BytewiseTextField()
    source_ip = models.TextField(blank=True)
    # For staff only.
    job = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["site", "timestamp"], name="record_by_site")]


class Tombstone(Trace):
    """Outlives a record, so that its id is answered with "expired" rather than "not found"."""


class Arrival(models.Model):
    """A batch that the sweep has yet to look at."""

    request_uuids = models.BinaryField()


class Guesses(models.Model):
    """The wrong tries at unlocking a withheld record."""

    request_uuid = models.UUIDField(primary_key=True)
    timestamp = models.DateTimeField(db_index=True)
    wrong = models.JSONField(default=list)


class Unlock(models.Model):
    """A tenant showed, with a log line, that it received this request."""

    request_uuid = models.UUIDField()
    timestamp = models.DateTimeField(db_index=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request_uuid", "tenant"], name="one_unlock")]


class ReusedId(models.Model):
    uuid = models.UUIDField(primary_key=True)
    crawler_class = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
