"""Lets other apps' pages point to a log check's result, instead of advising a check that was just made."""

from datetime import datetime

from django import template
from django.urls import reverse

from apps.logchecks import access
from apps.tenants.models import Permission

register = template.Library()


@register.simple_tag(takes_context=True)
def latest_log_check_url(context: template.Context, since: datetime | None = None) -> str:
    """Return the URL of the organisation's latest result, or "" if the member has none to open.

    Give `since` for a site's proof, as an earlier result could not check that site's lines.
    """
    caller = context["caller"]
    if not caller.can(Permission.READ_REQUESTS):
        return ""
    checks = access.visible_checks(caller)
    uuid = (checks.filter(created_at__gte=since) if since else checks).values_list("pk", flat=True).first()
    return reverse("site:log_check", args=[caller.tenant_id, uuid]) if uuid else ""
