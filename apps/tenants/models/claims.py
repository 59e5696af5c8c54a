"""Claims on sites, and requests for the records from before them."""

from datetime import datetime, timedelta
from uuid import uuid4

from ada_url import idna_to_unicode
from django.db import models
from django.utils import timezone

from apps.core.database.fields import BytewiseTextField
from apps.tenants import sites
from apps.tenants.models.organisations import Tenant

LAPSE_WHEN_ABSENT = timedelta(days=7)
LAPSE_WHEN_FAILING = timedelta(days=30)


class Method(models.TextChoices):
    DNS = "dns"
    HTTPS = "https"


class Challenged(models.Model):
    """The fields of a proof to check: the site, the value to publish, and the last result."""

    site = BytewiseTextField(db_index=True)
    method = models.CharField(max_length=10, choices=Method)
    challenge_value = models.CharField(max_length=80)
    next_check_at = models.DateTimeField(null=True, db_index=True)
    checked_at = models.DateTimeField(null=True)
    # Someone has asked for a check, and is waiting for its result.
    check_awaited = models.BooleanField(default=False)
    failed_checks = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)
    last_error_code = models.CharField(max_length=30, blank=True)

    class Meta:
        abstract = True

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)

    @property
    def scope(self) -> str:
        return "domain" if sites.is_domain(self.site) else "origin"

    @property
    def description(self) -> str:
        return sites.describe(self.site)

    @property
    def host(self) -> str:
        return sites.host_of(self.site)

    @property
    def pattern(self) -> str:
        return sites.pattern(self.site)

    @property
    def name(self) -> str:
        """Return the host and port as their owner would write them, in Unicode."""
        _, colon, port = self.site.partition(":")
        return f"{idna_to_unicode(self.host)}{colon}{port}"


class Claim(Challenged):
    """A period in which a tenant owned a site. It stays after it ends, because it decides who sees what."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.PROTECT)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    # Set by a transfer. From then until this claim began, nobody owned the site, even by a domain above it.
    unowned_since = models.DateTimeField(null=True)
    # Staff have let the tenant see records from then until this claim began.
    history_since = models.DateTimeField(null=True)

    last_proved_at = models.DateTimeField(default=timezone.now)
    failing_since = models.DateTimeField(null=True)
    absent_since = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["site"], condition=models.Q(ended_at=None), name="one_owner_at_a_time"
            )
        ]

    @property
    def suspended(self) -> bool:
        return self.absent_since is not None

    @property
    def health(self) -> str:
        return "suspended" if self.suspended else "failing" if self.failing_since else "ok"

    @property
    def lapses_at(self) -> datetime | None:
        """Return when the claim will end if its proof keeps failing, or None if it is not failing."""
        limits = ((self.absent_since, LAPSE_WHEN_ABSENT), (self.failing_since, LAPSE_WHEN_FAILING))
        return min((since + limit for since, limit in limits if since), default=None)


class Decision(models.TextChoices):
    """The state of a request that staff review."""

    PENDING = "pending"
    GRANTED = "granted"
    REFUSED = "refused"


class HistoryRequest(models.Model):
    """A tenant asks to see records from before its claim."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    claim = models.ForeignKey(Claim, models.CASCADE, related_name="history_requests")
    since = models.DateTimeField()
    # Set when staff grant less than was asked for, which moves `since`.
    requested_since = models.DateTimeField(null=True)
    reason = models.TextField()
    status = models.CharField(max_length=10, choices=Decision, default=Decision.PENDING)
    message = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["status", "created_at"], name="history_desk")]


MAX_REASON_LENGTH = 5000
