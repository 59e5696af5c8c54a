"""Policies (exclusions, limits and blocks), the feed that publishes them, and their breaches."""

from typing import Any
from uuid import uuid4

from django.db import models
from django.template.defaultfilters import pluralize
from django.utils import timezone

from apps.accounts.models import User
from apps.core.database.fields import BytewiseTextField
from apps.core.models import AppendOnly
from apps.tenants import sites
from apps.tenants.models import Tenant
from apps.tenants.sites import MAX_PREFIX_LENGTH
from ucap.scopes import Scope, ScopeType
from ucap.wire import Action


class Status(models.TextChoices):
    PENDING = "pending"
    ACTIVE = "active"
    REJECTED = "rejected"
    REVOKING = "revoking"
    REVOKED = "revoked"


class EndReason(models.TextChoices):
    EXPIRED = "expired"
    REVOKED = "revoked"
    REJECTED = "rejected"
    REPLACED = "replaced"


LIVE = (Status.PENDING, Status.ACTIVE)
# The `scope_type` of a block that pauses a crawler class. It has no site.
PAUSE = "pause"
# The `scope_type` of a block of one crawl job. It has no site either.
JOB = "job"
# A hundred requests a second. No site that can bear more needs a limit.
MAX_REQUESTS_PER_MINUTE = 6000
INDEFINITE = "indefinite"
MAX_REASON_LENGTH = 2000
REDACTED_PATH = "/REDACTED"


def list_covering_paths(path: str) -> list[str]:
    """Return each `Policy.path` that would cover a normalised path, including the empty one."""
    whole = f"{path}/"[: MAX_PREFIX_LENGTH + 1]
    return [whole[:end] for end, character in enumerate(whole) if character == "/"]


class Policy(models.Model):
    """What the fleet must not request or, for a limit, how often it may.

    An exclusion belongs to its site: whoever owns that may see and revoke it. No tenant sees the operator's
    own policies, each of which has a `Block`.
    """

    uuid = models.UUIDField(default=uuid4, unique=True)
    author = models.ForeignKey(Tenant, models.SET_NULL, null=True)
    by_operator = models.BooleanField(default=False)
    site = BytewiseTextField()
    scope_type = models.CharField(max_length=20)
    # For a pattern, the prefix that holds all of its matches.
    path = models.TextField(blank=True)
    pattern = models.TextField(blank=True, default="", db_default="")
    # The path or pattern as its author spelled it.
    requested_path = models.TextField(blank=True)
    job = models.TextField(blank=True, default="", db_default="")
    # Zero for a policy that allows no requests. Any other value makes it a limit.
    requests_per_minute = models.PositiveIntegerField(default=0, db_default=0)
    # The policy that takes over from this one, which stays in force until that one is active.
    replaced_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="replaces")
    # The path came from a record that has been redacted. Only the fleet is still given it.
    path_redacted = models.BooleanField(default=False, db_default=False)
    crawler_class = models.CharField(max_length=50)
    duration = models.CharField(max_length=40)
    expires_at = models.DateTimeField(null=True)
    # Only the author and staff may read these two.
    reason = models.TextField(blank=True)
    related_request_uuid = models.UUIDField(null=True)

    status = models.CharField(max_length=10, choices=Status)
    rejection_reason = models.TextField(blank=True)
    # The feed version that the fleet must acknowledge, and when every earlier lease will have ended.
    version = models.BigIntegerField(default=0)
    settles_by = models.DateTimeField(null=True)
    # The time during which no covered request may have been sent.
    active_since = models.DateTimeField(null=True)
    active_until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["site", "created_at"], name="policy_by_site"),
            models.Index(fields=["site", "path"], name="policy_by_path"),
            models.Index(fields=["created_at"], name="policy_by_age"),
            models.Index(fields=["status", "created_at"], name="policy_by_status"),
            models.Index(fields=["status", "expires_at"], name="policy_by_expiry"),
            models.Index(fields=["status", "version"], name="policy_by_version"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=[
                    "site",
                    "scope_type",
                    "path",
                    "pattern",
                    "job",
                    "crawler_class",
                    "by_operator",
                    "requests_per_minute",
                ],
                condition=models.Q(status__in=LIVE),
                name="one_live_policy_per_scope",
            )
        ]

    @property
    def scope(self) -> Scope:
        return Scope(ScopeType(self.scope_type), self.origin, self.path, self.pattern)

    @property
    def action(self) -> Action:
        return Action.LIMIT if self.is_limit else Action.DENY

    @property
    def is_limit(self) -> bool:
        return self.requests_per_minute > 0

    @property
    def noun(self) -> str:
        """Return what pages and mail call it."""
        return "limit" if self.is_limit else "block" if self.by_operator else "exclusion"

    @property
    def rate(self) -> str:
        """Return a limit's rate in words."""
        return f"{self.requests_per_minute:,} request{pluralize(self.requests_per_minute)} a minute"

    @property
    def audit_details(self) -> dict[str, Any]:
        """Return what marks an audit entry as being about a limit."""
        return {"requests_per_minute": self.requests_per_minute} if self.is_limit else {}

    @property
    def is_pause(self) -> bool:
        return self.scope_type == PAUSE

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    @property
    def end_reason(self) -> EndReason | None:
        if self.is_live:
            return None
        if self.status == Status.REJECTED:
            return EndReason.REJECTED
        if self.replaced_by_id:
            return EndReason.REPLACED
        ran_out = self.expires_at and self.active_until and self.expires_at <= self.active_until
        return EndReason.EXPIRED if ran_out else EndReason.REVOKED

    @property
    def display_status(self) -> str:
        """Return the status to show. The protocol lacks "expiring", "expired" and "replaced"."""
        if self.end_reason == EndReason.EXPIRED:
            return "expiring" if self.status == Status.REVOKING else "expired"
        if self.end_reason == EndReason.REPLACED:
            return "replaced"
        return self.status

    @property
    def origin(self) -> str:
        return sites.origin_of(self.site)

    @property
    def host(self) -> str:
        return sites.host_of(self.site)

    @property
    def display_path(self) -> str:
        return REDACTED_PATH if self.path_redacted else self.pattern or self.path

    @property
    def description(self) -> str:
        if self.is_pause:
            return f"Every request of {self.crawler_class}"
        if self.job:
            return f"Every request of the job {self.job}"
        # A pattern may start with a star, which would read as part of the host.
        gap = " " if self.display_path.startswith("*") else ""
        return f"{sites.describe(self.site)}{gap}{self.display_path}"


class Block(models.Model):
    """Who made one of the operator's own policies, and why. All of it is for staff only."""

    uuid = models.UUIDField(primary_key=True)
    policy = models.OneToOneField(Policy, models.CASCADE)
    case_uuid = models.UUIDField(null=True, db_index=True)
    incident_uuid = models.UUIDField(null=True, db_index=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    reason = models.TextField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)
    lifted_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    lift_reason = models.TextField(blank=True)

    @property
    def description(self) -> str:
        return self.policy.description

    @property
    def status(self) -> str:
        return self.policy.status


class FeedEntry(AppendOnly):
    """One change in the fleet's feed."""

    version = models.BigIntegerField(primary_key=True)
    cursor = models.CharField(max_length=100)
    crawler_class = models.CharField(max_length=50)
    # A `ucap.wire.Change` in JSON, ready to send.
    change = models.TextField()
    # Whether the change needs a `ucap.wire.Feature`, so that some instances must be sent a simpler one.
    needs_feature = models.BooleanField(default=False, db_default=False)
    blocks_job = models.BooleanField(default=False, db_default=False)
    # The version of the policy's `remove`, on both of its entries. A newer reader needs neither.
    ended_at_version = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(
                fields=["ended_at_version"],
                condition=models.Q(ended_at_version__isnull=False),
                name="ended_feed_entries",
            ),
            models.Index(
                fields=["crawler_class"], condition=models.Q(blocks_job=True), name="job_feed_entries"
            ),
        ]


class FeedFloor(models.Model):
    """A single row with the version that the feed is compacted to.

    An older cursor may have missed a `remove`.
    """

    version = models.BigIntegerField()


class Restore(models.Model):
    """A restore from backup. Until `leases_end_at`, instances may hold leases that the database lacks."""

    noticed_at = models.DateTimeField(default=timezone.now)
    leases_end_at = models.DateTimeField()


class Breach(models.Model):
    """A covered request that was recorded while a policy was active."""

    policy = models.ForeignKey(Policy, models.CASCADE, db_index=False)
    request_uuid = models.UUIDField()
    timestamp = models.DateTimeField()
    found_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        indexes = [models.Index(fields=["policy", "timestamp"], name="breach_by_policy")]
        constraints = [
            models.UniqueConstraint(fields=["policy", "request_uuid"], name="one_breach_per_request")
        ]


class BreachNotice(models.Model):
    """When a tenant (or staff, if it is None) was last notified of a policy's breaches."""

    policy = models.ForeignKey(Policy, models.CASCADE)
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True)
    sent_at = models.DateTimeField()
