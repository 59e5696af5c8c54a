"""Which instances hold a lease, found without reading the many that have gone."""

from django.db.models import QuerySet
from django.db.models.functions import Now

from apps.crawlers.models import Instance


def list_leased() -> QuerySet[Instance]:
    """A lease counts even if its token has been revoked, since its holder cannot know that."""
    return Instance.objects.filter(present=True, lease_expires_at__gt=Now())


def mark_expired_absent() -> None:
    """An instance that syncs again is present again."""
    Instance.objects.filter(present=True, lease_expires_at__lt=Now()).update(present=False)
