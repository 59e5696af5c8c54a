"""Times and counts, short enough for a dense list."""

from datetime import datetime, timedelta

from django import template
from django.utils import timezone
from django.utils.html import format_html

from apps.accounts.models import User
from apps.cases.models import Case
from apps.cases.queue import MAX_COUNTED
from apps.cases.service_levels import DUE_SOON

register = template.Library()


@register.filter
def span(length: timedelta | None) -> str:
    if length is None:
        return ""
    minutes = abs(length) // timedelta(minutes=1)
    hours, days = minutes // 60, minutes // (24 * 60)
    text = f"{days} days" if days > 2 else f"{hours} h" if hours > 1 else f"{minutes} min"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


@register.filter
def age(at: datetime) -> str:
    return _time(at, span(timezone.now() - at))


@register.simple_tag
def deadline(case: Case) -> str:
    left = case.due_at - timezone.now()
    what = "Respond" if case.due_at == case.respond_by else "Resolve"
    if left < timedelta():
        return format_html(
            '<span class="tag bad">{}</span>', _time(case.due_at, f"{what}: {span(left)} late")
        )
    due = _time(case.due_at, f"{what} in {span(left)}")
    return format_html('<span class="tag wait">{}</span>', due) if left < DUE_SOON else due


@register.filter
def short_name(user: User) -> str:
    return user.email.partition("@")[0]


@register.filter
def capped(count: int) -> str:
    return f"{MAX_COUNTED:,}+" if count > MAX_COUNTED else f"{count:,}"


def _time(at: datetime, text: str) -> str:
    return format_html(
        '<time datetime="{}" title="{} UTC">{}</time>', at.isoformat(), f"{at:%d %b %Y, %H:%M}", text
    )
