"""Describes all the records from a sample of them."""

from apps.records.models import Record

_SAMPLE_SIZE = 1000


def sample_source_addresses() -> set[str]:
    """Return the source addresses in a random sample of the records, with "" for those that have none."""
    # Ids are random, so the start of the primary key is a fair sample.
    return set(Record.objects.order_by("request_uuid").values_list("source_ip", flat=True)[:_SAMPLE_SIZE])
