from uuid import UUID

from django.db import models
from django.utils import timezone

from apps.core.api.pagination import Position
from apps.core.database.fields import BytewiseTextField
from apps.core.models import AppendOnly
from apps.records.targets import hide_secrets
from apps.tenants import sites
from apps.tenants.models import Tenant

# What the two search indexes hold. A URL can be longer than an index entry may be.
SEARCH_KEY_LENGTH = 400
PATH_KEY = f"substr(site || path, 1, {SEARCH_KEY_LENGTH})"
ADDRESS_KEY = "(site || '/' || source_ip || '/')"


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
    # What the URL adds to the site and path, or all of it if it spells them another way.
    spelling = models.TextField(blank=True)
    # Normalised, and with a trailing slash, so that a prefix of whole segments is one range.
    path = BytewiseTextField()
    source_ip = models.TextField(blank=True)
    # For staff only.
    job = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["site", "timestamp"], name="record_by_site"),
            models.Index(
                models.Func(template=PATH_KEY, output_field=models.TextField()), name="record_by_path"
            ),
            models.Index(
                models.Func(template=ADDRESS_KEY, output_field=models.TextField()), name="record_by_address"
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
        """The URL as it may be shown now: the record may have been stored under a looser rule."""
        whole = self.spelling.startswith("http")
        return hide_secrets(self.spelling if whole else f"{self.origin}{self.path[:-1]}{self.spelling}")


class Tombstone(Trace):
    """Outlives a record, so that its id is answered with "expired" rather than "not found"."""


class Removal(models.Model):
    """How far expiry has come. The retention cannot tell, since it may have been raised."""

    class Kind(models.TextChoices):
        RECORDS = "records"
        TOMBSTONES = "tombstones"

    kind = models.CharField(max_length=10, choices=Kind, primary_key=True)
    before = models.DateField()


class Arrival(models.Model):
    """A batch that the sweep has yet to look at."""

    request_uuids = models.BinaryField()
    # Tells this batch's records from others with the same ids.
    received_at = models.DateTimeField()
    first_day = models.DateField()
    # It is in the rollups, and waits only because the check for breaches failed.
    counted = models.BooleanField(default=False)

    @property
    def size(self) -> int:
        return len(self.request_uuids) // 16

    @property
    def uuids(self) -> list[UUID]:
        packed = bytes(self.request_uuids)
        return [UUID(bytes=packed[start : start + 16]) for start in range(0, len(packed), 16)]


class Rollup(models.Model):
    """One origin's day in numbers, whoever owned it. `rollups.py` has the formats."""

    pk = models.CompositePrimaryKey("site", "day")
    site = BytewiseTextField()
    day = models.DateField(db_index=True)
    counts = models.BinaryField()
    paths = models.BinaryField()


class JobRollup(models.Model):
    """What one job did to one origin on one day. For staff only."""

    pk = models.CompositePrimaryKey("job", "day", "site")
    job = BytewiseTextField()
    day = models.DateField(db_index=True)
    site = BytewiseTextField()
    requests = models.BigIntegerField()
    first = models.DateTimeField()
    last = models.DateTimeField()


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
