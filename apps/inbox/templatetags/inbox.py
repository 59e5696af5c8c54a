"""What staff pages show of the inbox: its count in the menu, and a case's bounces and mentions."""

from django import template

from apps.cases.models import Case
from apps.inbox import access, comparison
from apps.inbox.models import Bounce

BOUNCES_SHOWN = 3

register = template.Library()
register.simple_tag(access.count_waiting_mail)
register.simple_tag(access.find_mailbox)
register.simple_tag(comparison.compare_mentions)


@register.simple_tag
def list_bounces(case: Case) -> list[Bounce]:
    """Return the newest bounces of a case and of those merged into it, which get its replies."""
    cases = [case.pk, *case.duplicates.values_list("pk", flat=True)]
    return list(Bounce.objects.filter(case__in=cases).order_by("-created_at")[:BOUNCES_SHOWN])
