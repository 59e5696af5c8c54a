from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.core.database import BytewiseTextField
from apps.core.models import AppendOnly
from apps.tenants import sites
from apps.tenants.models import Tenant
from ucap.scopes import Scope, ScopeType


class Status(models.TextChoices):
    PENDING = "pending"
    ACTIVE = "active"
    REJECTED = "rejected"
    REVOKING = "revoking"
    REVOKED = "revoked"


LIVE = (Status.PENDING, Status.ACTIVE)


class Policy(models.Model):
    """An exclusion. It belongs to its site: whoever owns that may see and revoke it."""

    uuid = models.UUIDField(default=uuid4, unique=True)
    author = models.ForeignKey(Tenant, models.SET_NULL, null=True)
    site = BytewiseTextField(db_index=True)
    scope_type = models.CharField(max_length=20)
    path = models.TextField(blank=True)
    requested_path = models.TextField(blank=True)
    crawler_class = models.CharField(max_length=50)
    duration = models.CharField(max_length=40)
    expires_at = models.DateTimeField(null=True)
    # The author's words.
    reason = models.TextField(blank=True)
    related_request_uuid = models.UUIDField(null=True)

    status = models.CharField(max_length=10, choices=Status)
    rejection_reason = models.TextField(blank=True)
    # The change that the fleet must acknowledge, and when every lease that predates it will have ended.
    version = models.BigIntegerField(default=0)
    settles_by = models.DateTimeField(null=True)
    # The time during which no covered request may have been sent.
    active_since = models.DateTimeField(null=True)
    active_until = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["status", "expires_at"], name="policy_by_status")]
        constraints = [
            models.UniqueConstraint(
                fields=["site", "scope_type", "path", "crawler_class"],
                condition=models.Q(status__in=LIVE),
                name="one_live_policy_per_scope",
            )
        ]

    @property
    def scope(self) -> Scope:
        return Scope(ScopeType(self.scope_type), sites.origin_of(self.site), self.path)

    @property
    def description(self) -> str:
        return sites.describe(self.site) + self.path


class FeedEntry(AppendOnly):
    """One change in the fleet's feed."""

    version = models.BigIntegerField(primary_key=True)
    cursor = models.CharField(max_length=100)
    crawler_class = models.CharField(max_length=50)
    # A `ucap.wire.Change` in JSON, ready to send.
    change = models.TextField()


class Restore(models.Model):
    """The database went back in time, so instances may hold leases that it does not know of."""

    noticed_at = models.DateTimeField(default=timezone.now)
    leases_end_at = models.DateTimeField()


class Breach(models.Model):
    """A covered request that was recorded while a policy was active."""

    policy = models.ForeignKey(Policy, models.CASCADE, db_index=False)
    request_uuid = models.UUIDField()
    timestamp = models.DateTimeField()
    found_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["policy", "request_uuid"], name="one_breach_per_request")
        ]
