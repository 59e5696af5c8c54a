from django import template

from apps.incidents.access import open_alerts

register = template.Library()


@register.simple_tag
def count_alerts() -> int:
    return open_alerts().count()
