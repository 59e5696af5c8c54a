"""Finds the instances that hold a lease, without scanning the many whose lease has ended."""

from django.db.models import OuterRef, QuerySet, Subquery
from django.db.models.functions import Now

from apps.crawlers.models import Instance


def list_leased() -> QuerySet[Instance]:
    """Return the instances with a lease, even on a revoked token, since they cannot know of that."""
    return Instance.objects.filter(present=True, lease_expires_at__gt=Now())


def mark_expired_absent() -> None:
    """Clear `present` on instances whose lease has expired, and note when each was replaced.

    An instance's next sync sets `present` again.
    """
    replacements = Instance.objects.filter(
        token=OuterRef("token"),
        address=OuterRef("address"),
        created_at__gt=OuterRef("last_sync_at"),
        created_at__lt=OuterRef("lease_expires_at"),
    ).exclude(pk=OuterRef("pk"))
    Instance.objects.filter(present=True, lease_expires_at__lt=Now()).update(
        present=False, replaced_at=Subquery(replacements.order_by("created_at").values("created_at")[:1])
    )
