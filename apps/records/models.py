"""Records and their tombstones, the queue of new arrivals, rollups and unlocks."""

from uuid import UUID

from django.db import models
from django.utils import timezone

from apps.core.api.pagination import Position
from apps.core.database.fields import BytewiseTextField
from apps.core.models import AppendOnly
from apps.records.indexes import ADDRESS_KEY, DOMAIN, IS_SUBDOMAIN, PATH_KEY, IndexExpression
from apps.records.targets import hide_secrets
from apps.tenants import sites
from apps.tenants.models import Tenant
from ucap.urls import Target, parse_target


class Trace(AppendOnly):
    """The fields that a record and its tombstone share. Both are partitioned by day on PostgreSQL."""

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
    """One request that a crawler sent."""

    received_at = models.DateTimeField()
    status = models.SmallIntegerField(null=True)
    crawler_class = models.TextField()
    method = models.TextField()
    # What the URL adds to the site and path, usually the query. It is the whole URL if that spells the site
    # or path differently from their normalised form.
    spelling = models.TextField(blank=True)
    # Normalised, and with a trailing slash, so that a prefix of whole segments is one range.
    path = BytewiseTextField()
    source_ip = models.TextField(blank=True)
    # For staff only.
    job = models.TextField(blank=True)

    class Meta:
        # As SQLite has them. PostgreSQL's have the same names, and are defined in `hashed_indexes.py`.
        indexes = [
            models.Index(fields=["site", "timestamp"], name="record_by_site"),
            models.Index(IndexExpression(template=PATH_KEY), name="record_by_path"),
            models.Index(IndexExpression(template=ADDRESS_KEY), name="record_by_address"),
            models.Index(
                IndexExpression(template=DOMAIN),
                "timestamp",
                condition=models.Q(
                    IndexExpression(template=IS_SUBDOMAIN, output_field=models.BooleanField())
                ),
                name="record_by_domain",
            ),
        ]

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)

    @property
    def position(self) -> Position:
        return Position(self.timestamp, self.request_uuid)

    @property
    def url(self) -> str:
        """Return the URL with secrets hidden by today's rules, which may be stricter than at ingest."""
        whole = self.spelling.startswith("http")
        return hide_secrets(self.spelling if whole else f"{self.origin}{self.path[:-1]}{self.spelling}")

    @property
    def target(self) -> Target:
        """Return the parts of `url`. Most were stored apart, and need no parsing."""
        if self.spelling.startswith("http"):
            return parse_target(self.url)
        origin, path = self.origin, self.path[:-1]
        request_target = hide_secrets(path + self.spelling)
        return Target(origin, sites.host_of(self.site), path, origin + request_target, request_target)


class Tombstone(Trace):
    """What remains of an expired record, so that its id is answered with "expired", not "not found"."""


class Removal(models.Model):
    """The day before which records, or tombstones, have been deleted.

    It cannot be derived from the retention setting, which may have been raised since.
    """

    class Kind(models.TextChoices):
        RECORDS = "records"
        TOMBSTONES = "tombstones"

    kind = models.CharField(max_length=10, choices=Kind, primary_key=True)
    before = models.DateField()


class QueuedBatch(models.Model):
    """One shard's part of a stored batch, which waits to be rolled up and checked. See `queue.py`."""

    shard = models.SmallIntegerField()
    received_at = models.DateTimeField()
    # The records' distinct sites, with spaces between them.
    sites = models.TextField()
    size = models.IntegerField()
    # True if its records are in the rollups already, and wait only for the check for breaches.
    counted = models.BooleanField(default=False)
    records = models.BinaryField()

    class Meta:
        indexes = [
            models.Index(fields=["shard", "id"], condition=models.Q(counted=False), name="uncounted_batches"),
            models.Index(fields=["id"], condition=models.Q(counted=True), name="unchecked_batches"),
        ]


class Arrival(models.Model):
    """A batch that version 0.1.0 queued, by its records' ids. The worker turns it into `QueuedBatch` rows."""

    request_uuids = models.BinaryField()
    # This distinguishes the batch's records from others with the same ids.
    received_at = models.DateTimeField()
    first_day = models.DateField()
    # True if its records are in the rollups already, and wait only for the check for breaches.
    counted = models.BooleanField(default=False)

    @property
    def size(self) -> int:
        return len(self.request_uuids) // 16

    @property
    def uuids(self) -> list[UUID]:
        packed = bytes(self.request_uuids)
        return [UUID(bytes=packed[start : start + 16]) for start in range(0, len(packed), 16)]


class Shipment(models.Model):
    """A stored batch of records that is not yet in the audit log. See `shipments.py`."""

    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=80)
    address = models.GenericIPAddressField(null=True)
    accepted = models.IntegerField()
    rejected = models.IntegerField()

    class Meta:
        indexes = [models.Index(fields=["actor", "address", "at"], name="shipments_by_sender")]


class Rollup(models.Model):
    """One origin's request counts and top paths for one day, whoever owned it.

    `rollups.py` has the formats.
    """

    pk = models.CompositePrimaryKey("site", "day")
    site = BytewiseTextField()
    day = models.DateField(db_index=True)
    counts = models.BinaryField()
    paths = models.BinaryField()


class DomainRollup(models.Model):
    """The sum of one day's rollups under a claimed domain that has many hosts. See `domain_rollups.py`."""

    pk = models.CompositePrimaryKey("site", "day")
    site = BytewiseTextField()
    day = models.DateField()
    counts = models.BinaryField()
    # How many rollups it sums.
    hosts = models.IntegerField()
    leaders = models.BinaryField()


class JobRollup(models.Model):
    """The requests of one crawl job to one origin on one day. For staff only."""

    pk = models.CompositePrimaryKey("job", "day", "site")
    job = BytewiseTextField()
    day = models.DateField(db_index=True)
    site = BytewiseTextField()
    requests = models.BigIntegerField()
    first = models.DateTimeField()
    last = models.DateTimeField()


class Misses(models.Model):
    """The lines that failed to match a withheld record of an origin or domain on one day. See `misses.py`."""

    pk = models.CompositePrimaryKey("site", "day")
    site = BytewiseTextField()
    day = models.DateField()
    fingerprints = models.BinaryField()


class Unlock(models.Model):
    """A tenant's access to a withheld record, gained by giving a log line that matches it."""

    request_uuid = models.UUIDField()
    timestamp = models.DateTimeField(db_index=True)
    tenant = models.ForeignKey(Tenant, models.CASCADE)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["request_uuid", "tenant"], name="one_unlock")]


class ReusedId(models.Model):
    """A request id that a crawler recorded for more than one request."""

    uuid = models.UUIDField(primary_key=True)
    crawler_class = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
