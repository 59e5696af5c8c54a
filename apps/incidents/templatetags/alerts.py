"""The number of open alerts, for the staff navigation."""

from django import template

from apps.incidents.access import list_open_alerts

register = template.Library()


@register.simple_tag
def count_alerts() -> int:
    return list_open_alerts().count()
