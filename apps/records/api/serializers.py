"""The serializers of the record APIs."""

from contextlib import suppress
from typing import Any

from django.conf import settings
from rest_framework import serializers

from apps.core.api import fields
from apps.core.api.pagination import PageQuerySerializer
from apps.records import addresses, retention, verification
from apps.records.line_sites import Reason
from apps.records.models import Record, ReusedId
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.logs import Entry
from ucap.urls import MAX_URL_LENGTH, InvalidURL, parse_target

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
    request_uuid = fields.UUIDField(
        required=False,
        allow_null=True,
        help_text="May be left out if there is a whole `url` and a `timestamp`.",
    )
    method = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=100)
    url = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=MAX_URL_LENGTH)
    source_ip = fields.IPAddressField(required=False, allow_null=True, allow_blank=True)
    timestamp = fields.DateTimeField(required=False, allow_null=True)
    any_origin = serializers.BooleanField(
        required=False,
        help_text="For a line with no id, from a log that names no host: `url` is just the path and query, "
        "and is tried on each of your sites.",
    )

    def validate(self, line: dict[str, Any]) -> dict[str, Any]:
        if not line.get("request_uuid") and not (line.get("timestamp") and _has_place(line)):
            raise serializers.ValidationError({"request_uuid": "Give an id, or a whole url and a timestamp."})
        return line


def _has_place(line: dict[str, Any]) -> bool:
    """Return whether a line's `url` is enough to search for its record."""
    url = line.get("url") or ""
    with suppress(InvalidURL):
        return bool(line.get("any_origin") if url.startswith("/") else parse_target(url))
    return False


def build_entry(number: int, line: dict[str, Any]) -> Entry:
    """Return a line that `LogLineSerializer` has validated as a log's entry."""
    return Entry(
        line=number,
        request_uuid=str(line["request_uuid"]) if line.get("request_uuid") else None,
        method=line.get("method"),
        target=line.get("url"),
        source_ip=line.get("source_ip"),
        timestamp=line.get("timestamp"),
    )


def serialize_verdict(entry: Entry, verdict: verification.Verdict) -> dict[str, Any]:
    """Return a verdict in the shape of `VerdictSerializer`."""
    return {
        "request_uuid": entry.request_uuid,
        "result": verdict.result,
        "mismatches": verdict.mismatches,
        "record": verdict.record and serialize_record(verdict.record),
        "records_may_be_missing": verdict.records_may_be_missing,
        "reason": verdict.reason,
    }


class LogLinesSerializer(serializers.Serializer[None]):
    requests = serializers.ListSerializer[Any](child=LogLineSerializer(), max_length=MAX_BATCH_SIZE)


class VerdictSerializer(serializers.Serializer[None]):
    request_uuid = serializers.UUIDField(allow_null=True, help_text="The line's own.")
    result = serializers.ChoiceField([result.value for result in verification.Result])
    mismatches = serializers.ListField(
        child=serializers.CharField(), help_text="Empty for a `mismatch` with a withheld record."
    )
    record = RecordSerializer(allow_null=True)
    records_may_be_missing = serializers.BooleanField(
        help_text="With `not_found`: a crawler instance was lost around that time, perhaps with its records, "
        "or they were removed under a shorter retention."
    )
    reason = serializers.ChoiceField(
        [reason.value for reason in Reason],
        allow_null=True,
        help_text="With `not_found` or `not_checked`: why the request could still be the operator's.",
    )


class VerdictsSerializer(serializers.Serializer[None]):
    results = VerdictSerializer(many=True)


class ReusedIdSerializer(serializers.Serializer[ReusedId]):
    request_uuid = serializers.UUIDField(source="uuid")
    crawler_class = serializers.CharField()
    noticed_at = serializers.DateTimeField(source="created_at")
