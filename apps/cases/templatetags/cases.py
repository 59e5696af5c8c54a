"""Template filters and tags that show times and counts briefly, for lists of cases."""

from datetime import datetime, timedelta
from uuid import UUID

from django import template
from django.utils import timezone
from django.utils.html import format_html

from apps.accounts.models import User
from apps.cases.models import Case
from apps.cases.queue import MAX_COUNTED
from apps.cases.service_levels import DUE_SOON

register = template.Library()


@register.filter
def short_duration(length: timedelta | None) -> str:
    """Format a duration in minutes, hours or days."""
    if length is None:
        return ""
    minutes = abs(length) // timedelta(minutes=1)
    hours, days = minutes // 60, minutes // (24 * 60)
    text = f"{days} days" if days > 2 else f"{hours} h" if hours > 1 else f"{minutes} min"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def age(at: datetime) -> str:
    return _time(at, short_duration(timezone.now() - at))


@register.simple_tag
def deadline(case: Case) -> str:
    """Render the case's next deadline, highlighted if it is near or past."""
    left = case.due_at - timezone.now()
    what = "Respond" if case.due_at == case.respond_by else "Resolve"
    if left < timedelta():
        return format_html(
            '<span class="tag bad">{}</span>', _time(case.due_at, f"{what}: {short_duration(left)} late")
        )
    due = _time(case.due_at, f"{what} in {short_duration(left)}")
    return format_html('<span class="tag wait">{}</span>', due) if left < DUE_SOON else due


@register.filter
def short_name(user: User) -> str:
    return user.email.partition("@")[0]


@register.filter
def reference(uuid: UUID) -> str:
    """Return the short form of a case's id."""
    return Case(uuid=uuid).reference


@register.filter
def capped(count: int) -> str:
    """Format a count that stopped at `MAX_COUNTED`."""
    return f"{MAX_COUNTED:,}+" if count > MAX_COUNTED else f"{count:,}"


def _time(at: datetime, text: str) -> str:
    return format_html(
        '<time datetime="{}" title="{} UTC">{}</time>', at.isoformat(), f"{at:%d %b %Y, %H:%M}", text
    )
