"""Stores owners' requests to fetch a robots.txt again, and hands them to instances as they sync."""

from datetime import UTC, datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from apps.core.database import locks
from apps.crawlers.models import CrawlerClass, RobotsRefresh

# An instance caches a robots.txt for an hour, so one that has not synced for longer needs no telling.
KEPT_FOR = timedelta(hours=2)
_START = datetime(2000, 1, 1, tzinfo=UTC)


@transaction.atomic
def add_refresh(host: str, *, includes_subdomains: bool) -> RobotsRefresh:
    """Store a request. The lock makes their times rise in the order of commit, so no reader skips one."""
    locks.lock_until_commit("crawler-classes")
    newest = RobotsRefresh.objects.aggregate(at=Max("requested_at"))["at"] or _START
    now = max(timezone.now(), newest + timedelta(microseconds=1))
    CrawlerClass.objects.update(robots_refreshed_at=now)
    return RobotsRefresh.objects.create(host=host, includes_subdomains=includes_subdomains, requested_at=now)


def get_cursor(crawler_class: CrawlerClass) -> datetime:
    return crawler_class.robots_refreshed_at or _START


def list_hosts(crawler_class: CrawlerClass, cursor: datetime | None) -> list[str]:
    """Return the hosts asked for since the cursor. A new instance has no cursor, and nothing cached."""
    if cursor is None or cursor >= get_cursor(crawler_class):
        return []
    rows = RobotsRefresh.objects.filter(requested_at__gt=cursor).values_list("host", "includes_subdomains")
    return sorted({f"*.{host}" if includes_subdomains else host for host, includes_subdomains in rows})


def delete_old_refreshes() -> None:
    RobotsRefresh.objects.filter(requested_at__lt=timezone.now() - KEPT_FOR).delete()
