from django.db import models


class Record(models.Model):
    request_uuid = models.UUIDField(primary_key=True)
    timestamp = models.DateTimeField()
    origin = models.TextField(default="")
    method = models.CharField(max_length=32)
    url = models.TextField()
    source_ip = models.GenericIPAddressField(null=True)
    status = models.SmallIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["origin", "timestamp"])]


class AuditEntry(models.Model):
    at = models.DateTimeField(auto_now_add=True, db_index=True)
    actor = models.IntegerField()
    call = models.TextField()
