"""The queries that the site's and the staff's reads share. They check no permission."""

from collections.abc import Collection

from django.db.models import QuerySet

from apps.exclusions.models import Policy, Status


def filter_by_status(policies: QuerySet[Policy], wanted: Collection[str]) -> QuerySet[Policy]:
    """Most policies are active, but SQLite does not know that, and would start from the index of statuses."""
    if Status.ACTIVE in wanted:
        return policies.exclude(status__in=[status for status in Status if status not in wanted])
    return policies.filter(status__in=wanted)


def all_exclusions() -> QuerySet[Policy]:
    return Policy.objects.filter(by_operator=False)
