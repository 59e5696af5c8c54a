"""The serializers of the record APIs."""

from typing import Any

from django.conf import settings
from rest_framework import serializers

from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.records import addresses, retention, verification
from apps.records.models import Record, ReusedId
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.urls import MAX_URL_LENGTH

MAX_BATCH_SIZE = 1000


def serialize_record(record: Record) -> dict[str, Any]:
    """Return all that a tenant ever sees of a record, in the shape of `RecordSerializer`.

    It is a plain function for speed, since one call may serialize a thousand records.
    """
    return {
        "request_uuid": record.request_uuid,
        "verified": True,
        "operator": settings.UCAP_OPERATOR_URL,
        "method": record.method,
        "url": record.url,
        "source_ip": addresses.mask_address(record.source_ip),
        "timestamp": record.timestamp,
        "record_retention_until": record.timestamp + retention.get_period(),
        "crawler_class": record.crawler_class,
        "status": record.status,
        "redacted": record.redacted,
    }


class KnownRequestSerializer(serializers.Serializer[None]):
    request_uuid = serializers.UUIDField()
    verified = serializers.BooleanField(
        help_text="The operator sent a request with this id. Anyone can copy an id, so this is no proof "
        "that an unsigned request in your log was that one."
    )
    operator = serializers.URLField()


class WithheldRecordSerializer(KnownRequestSerializer):
    withheld = serializers.ChoiceField(["before_ownership"])


class RecordSerializer(KnownRequestSerializer):
    method = serializers.CharField()
    url = serializers.CharField(help_text="Query values are redacted.")
    source_ip = serializers.CharField(
        allow_null=True, help_text="A range, if the operator coarsens addresses."
    )
    timestamp = serializers.DateTimeField()
    record_retention_until = serializers.DateTimeField()
    crawler_class = serializers.CharField()
    status = serializers.IntegerField(allow_null=True, help_text="The status that the crawler received.")
    redacted = serializers.BooleanField(help_text="The path and address were removed on request.")


class RecordQuerySerializer(PageQuerySerializer):
    origin = OriginField(required=False)
    since = fields.DateTimeField(required=False)
    until = fields.EndDateTimeField(exclusive=True, required=False)
    source_ip = fields.IPAddressField(required=False)
    path_prefix = PathPrefixField(required=False)


class LogLineSerializer(serializers.Serializer[None]):
    request_uuid = fields.UUIDField()
    method = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=100)
    url = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=MAX_URL_LENGTH)
    source_ip = fields.IPAddressField(required=False, allow_null=True, allow_blank=True)
    timestamp = fields.DateTimeField(required=False, allow_null=True)


class LogLinesSerializer(serializers.Serializer[None]):
    requests = serializers.ListSerializer[Any](child=LogLineSerializer(), max_length=MAX_BATCH_SIZE)


class VerdictSerializer(serializers.Serializer[None]):
    request_uuid = serializers.UUIDField()
    result = serializers.ChoiceField([result.value for result in verification.Result])
    mismatches = serializers.ListField(child=serializers.CharField())
    record = RecordSerializer(allow_null=True)
    records_may_be_missing = serializers.BooleanField(
        help_text="With `not_found`: a crawler instance was lost around that time, perhaps with its records, "
        "or they were removed under a shorter retention."
    )


class VerdictsSerializer(serializers.Serializer[None]):
    results = VerdictSerializer(many=True)


class ReusedIdSerializer(serializers.Serializer[ReusedId]):
    request_uuid = serializers.UUIDField(source="uuid")
    crawler_class = serializers.CharField()
    noticed_at = serializers.DateTimeField(source="created_at")
