from datetime import datetime
from typing import Any

from django import template

from apps.records import retention

register = template.Library()


@register.inclusion_tag("parts/removed_records.html")
def removed_records_notice(since: datetime | None = None) -> dict[str, Any]:
    """Say which records are gone although the retention covers them, if a page from `since` lacks any."""
    kept_since = retention.find_records_deleted_before()
    return {"kept_since": kept_since if kept_since and (not since or since < kept_since) else None}
