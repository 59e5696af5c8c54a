"""Requests for redaction, and deletions in progress."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.tenants.models import Decision, Tenant


class RedactionRequest(models.Model):
    """A tenant asks for personal data to be removed from one record or one case."""

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    # A caller must own these to follow the request.
    sites = models.JSONField()
    request_uuid = models.UUIDField(null=True)
    report_uuid = models.UUIDField(null=True)
    reason = models.TextField(blank=True)
    status = models.CharField(max_length=10, choices=Decision, default=Decision.PENDING)
    message = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["status", "created_at"], name="redaction_desk")]


class Deletion(models.Model):
    """An organisation that has been deleted, and whose rows are still being erased."""

    tenant = models.OneToOneField(Tenant, models.CASCADE, primary_key=True)
    created_at = models.DateTimeField(default=timezone.now)
