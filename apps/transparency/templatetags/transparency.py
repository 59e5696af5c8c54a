"""Whether any report is published, for the pages that link to them."""

from django import template

from apps.transparency.access import list_published_reports

register = template.Library()


@register.simple_tag
def has_published_reports() -> bool:
    return list_published_reports().exists()
