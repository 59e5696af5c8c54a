"""Lets one template serve an organisation's webhooks and the staff's."""

from django import template
from django.urls import reverse

register = template.Library()


@register.simple_tag(takes_context=True)
def webhook_url(context: template.Context, name: str, *args: object) -> str:
    """Return the path of a webhook page, for the page's organisation or else in the staff console."""
    if organisation := context.get("organisation"):
        return reverse(f"site:{name}", args=[organisation.uuid, *args])
    return reverse(f"staff:{name}", args=args)
