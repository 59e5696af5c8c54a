"""Settings that staff edit: service levels and canned replies."""

from uuid import uuid4

from django.db import models

from apps.cases.models.cases import ReportType
from apps.cases.states import Status


class ServiceLevel(models.Model):
    """An administrator's targets for one report type. Where one is None, the setting applies."""

    type = models.CharField(primary_key=True, max_length=50, choices=ReportType)
    first_response_hours = models.PositiveIntegerField(null=True)
    resolution_hours = models.PositiveIntegerField(null=True)


class CannedReply(models.Model):
    uuid = models.UUIDField(primary_key=True, default=uuid4)
    title = models.CharField(max_length=80)
    text = models.TextField()
    # The status that choosing it sets, if any.
    status = models.CharField(max_length=30, choices=Status, blank=True)
    revision = models.PositiveIntegerField(default=0)
