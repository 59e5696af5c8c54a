"""Webhooks, and the messages queued for them."""

from datetime import timedelta
from urllib.parse import urlsplit
from uuid import uuid4

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property

from apps.accounts.models import User
from apps.core.database.encryption import EncryptedField
from apps.tenants import sites
from apps.tenants.models import Membership, Tenant
from apps.webhooks import slack

# How long a message is kept, sent or not. It leaves time to repair a receiver after a holiday.
DELIVERY_RETENTION = timedelta(days=30)


class Pause(models.TextChoices):
    """The reasons for which a webhook is paused."""

    FAILING = "failing", "It accepted no message for 3 days"
    GONE = "gone", "It answered 410 Gone, which asks us to stop"
    ACCESS_ENDED = "access_ended", "The person or token that added it no longer has access"


class Format(models.TextChoices):
    JSON = "json", "Signed JSON"
    SLACK = "slack", "Slack message"


class Webhook(models.Model):
    """A URL to which an organisation's events, or the staff's, are posted."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    # None for the staff's webhook, which runs on the access of the administrator in `staff`.
    tenant = models.ForeignKey(Tenant, models.CASCADE, null=True)
    staff = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    # An organisation's runs on one member's access, or on that of one token and its successors.
    member = models.ForeignKey(Membership, models.SET_NULL, null=True)
    lineage = models.UUIDField(null=True)
    # Site keys, as that token has them. Null covers all.
    sites = models.JSONField(null=True)
    # Values of `Topic` or, for the staff's, of `StaffEventType`.
    topics = models.JSONField()
    format = models.CharField(max_length=10, choices=Format, default=Format.JSON, db_default=Format.JSON)
    created_at = models.DateTimeField(default=timezone.now)

    # Encrypted, because many receivers treat their URL as a password.
    sealed_url = EncryptedField()
    secret = EncryptedField()
    former_secret = EncryptedField(null=True)
    former_secret_expires_at = models.DateTimeField(null=True)

    paused = models.CharField(max_length=20, choices=Pause, blank=True)
    failing_since = models.DateTimeField(null=True)
    # A worker is sending to it until then, unless the worker has died.
    busy_until = models.DateTimeField(default=timezone.now)
    # Nothing is sent until then. A failure sets it, so that a server that is down does not get a backlog.
    resting_until = models.DateTimeField(default=timezone.now)

    @property
    def url(self) -> str:
        return bytes(self.sealed_url).decode()

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def is_for_staff(self) -> bool:
        return self.tenant_id is None

    @property
    def is_for_slack(self) -> bool:
        return self.format == Format.SLACK

    @property
    def origins(self) -> list[str] | None:
        return None if self.sites is None else [sites.pattern(key) for key in self.sites]

    @cached_property
    def last_message_failed(self) -> bool:
        """Whether the newest message that is no longer pending failed. A test sets no `failing_since`."""
        finished = self.deliveries.exclude(outcome=Outcome.PENDING).order_by("-created_at")
        return finished.values_list("outcome", flat=True).first() == Outcome.FAILED

    def covers(self, key: str) -> bool:
        """Return whether the site with this key is within the webhook's sites."""
        return self.sites is None or any(sites.covers(allowed, key) for allowed in self.sites)


class Outcome(models.TextChoices):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Delivery(models.Model):
    """One message for one webhook. It is a queue entry while pending, and a log entry afterwards."""

    TEST = "webhook.test"

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    # No database constraint, or removing a webhook could fail a transaction that is queueing a message for
    # it. A row left by such a race is deleted after DELIVERY_RETENTION.
    webhook = models.ForeignKey(
        Webhook, models.CASCADE, related_name="deliveries", db_index=False, db_constraint=False
    )
    type = models.CharField(max_length=60)
    # The uuid of the object that the message is about.
    subject = models.UUIDField(db_index=True)
    data = models.JSONField()
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    outcome = models.CharField(max_length=10, choices=Outcome, default=Outcome.PENDING)
    # Null unless it is pending.
    due_at = models.DateTimeField(null=True, default=timezone.now)
    failures = models.PositiveIntegerField(default=0)
    # The latest tries, oldest first: {at, status, error}.
    attempts = models.JSONField(default=list)

    class Meta:
        indexes = [
            models.Index(fields=["webhook", "created_at"], name="delivery_log"),
            models.Index(
                fields=["webhook", "due_at"], condition=models.Q(due_at__isnull=False), name="delivery_queue"
            ),
        ]

    @property
    def payload(self) -> dict[str, object]:
        return {"type": self.type, "timestamp": self.created_at, "data": self.data}

    @property
    def body(self) -> dict[str, object]:
        """Return what is posted: the payload, in its webhook's format."""
        return slack.build_message(self.type, self.data) if self.webhook.is_for_slack else self.payload
