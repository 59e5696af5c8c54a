"""The queries that the site's and the staff's reads share. They check no permission."""

from collections.abc import Collection

from django.db.models import QuerySet

from apps.exclusions.models import Policy, Status


def filter_by_status(policies: QuerySet[Policy], statuses: Collection[str]) -> QuerySet[Policy]:
    """Return the policies that have one of the statuses."""
    # Given `status IN ('active')`, SQLite would use the index on status and read nearly every policy.
    if Status.ACTIVE in statuses:
        return policies.exclude(status__in=[status for status in Status if status not in statuses])
    return policies.filter(status__in=statuses)


def all_exclusions() -> QuerySet[Policy]:
    """Return every policy that is not one of the operator's blocks."""
    return Policy.objects.filter(by_operator=False)
