"""The audit log, the outbox, idempotency keys, quota counts and the hash key."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.core.database.encryption import EncryptedField


class AppendOnly(models.Model):
    """The database refuses to update or delete these rows: see `append_only.py`."""

    class Meta:
        abstract = True


class ChangePermit(models.Model):
    """A row that lets its own transaction change append-only tables: see `permit_changes`."""


class HashKey(models.Model):
    """The key for `keyed_hash`. It is stored, so that hashes survive a change of the secret key."""

    value = EncryptedField()


# Nearly all of the audit log, so each of these entries goes into only one of its partial indexes.
API_CALLS = models.Q(event="api.call")


class AuditEntry(AppendOnly):
    """An entry in the audit log. It has no foreign keys, so that it outlives its actor and subject."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    event = models.CharField(max_length=40)
    actor = models.CharField(max_length=80)
    tenant = models.UUIDField(null=True)
    address = models.GenericIPAddressField(null=True)
    subject = models.TextField()
    detail = models.JSONField(default=dict)

    class Meta:
        indexes = [
            models.Index(fields=["at"], condition=~API_CALLS, name="audit_by_time"),
            *(
                models.Index(fields=[field, "at"], condition=~API_CALLS, name=f"audit_by_{field}")
                for field in ("tenant", "actor", "event", "subject")
            ),
            models.Index(
                fields=["tenant", "at"],
                condition=API_CALLS & models.Q(tenant__isnull=False),
                name="audit_calls_by_tenant",
            ),
            models.Index(
                fields=["actor", "at"],
                condition=API_CALLS & models.Q(tenant=None),
                name="audit_calls_by_actor",
            ),
        ]


class IdempotencyKey(models.Model):
    """A used idempotency key, with the response to replay."""

    # A hash of the caller and its key: for an anonymous caller, the key is enough to replay a secret.
    key_hash = models.CharField(max_length=64, primary_key=True)
    request_hash = models.CharField(max_length=32)
    reply = EncryptedField(null=True)
    # The resource that the reply describes, so that redaction can find it.
    subject = models.CharField(max_length=36, blank=True, db_index=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)


class Mail(models.Model):
    """A message in the outbox. It is deleted once sent."""

    uuid = models.UUIDField(default=uuid4)
    recipient = models.EmailField()
    subject = models.TextField()
    body = EncryptedField()
    # A JSON object of further headers, which may hold a signed address or link.
    headers = EncryptedField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    attempts = models.PositiveIntegerField(default=0)
    # True if the server refused this message at the last attempt, as opposed to being unavailable.
    refused = models.BooleanField(default=False)
    due_at = models.DateTimeField(default=timezone.now, db_index=True)


class Tally(models.Model):
    """How much of a daily quota has been used."""

    key = models.CharField(max_length=64)
    day = models.DateField()
    used = models.PositiveIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["key", "day"], name="one_tally_a_day")]
