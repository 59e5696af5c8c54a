"""The template tag that says when records are missing because of an earlier, shorter retention."""

from datetime import datetime
from typing import Any

from django import template

from apps.records import retention

register = template.Library()


@register.inclusion_tag("parts/removed_records.html")
def removed_records_notice(since: datetime | None = None) -> dict[str, Any]:
    """Render a notice if records after `since` were deleted although today's retention covers them."""
    kept_since = retention.find_records_deleted_before()
    return {"kept_since": kept_since if kept_since and (not since or since < kept_since) else None}
