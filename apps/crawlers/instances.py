"""Finds the instances that hold a lease, without scanning the many whose lease has ended."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from apps.crawlers.models import Instance


def list_leased() -> QuerySet[Instance]:
    """Return the instances with a lease, even on a revoked token, since they cannot know of that."""
    return Instance.objects.filter(present=True, lease_expires_at__gt=Now())


def mark_expired_absent() -> None:
    """Clear `present` on instances whose lease has expired. Their next sync sets it again."""
    Instance.objects.filter(present=True, lease_expires_at__lt=Now()).update(present=False)
