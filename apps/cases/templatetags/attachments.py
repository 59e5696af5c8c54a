"""Tells a mail's template about the files of a reply."""

from django import template

from apps.cases.models import Case

register = template.Library()


@register.simple_tag
def count_files_sent(case: Case) -> int:
    """Return how many files staff sent with the case's latest history entry."""
    return case.attachments.filter(from_staff=True, entry__created_at=case.updated_at).count()
