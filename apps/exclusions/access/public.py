"""What anyone may know: which crawler classes are covered, and which are paused."""

from datetime import datetime

from django.db.models import Q

from apps.crawlers import instances
from apps.crawlers.models import ALL_CLASSES, CrawlerClass
from apps.exclusions import feed
from apps.exclusions.models import LIVE, PAUSE, Policy, Status


def list_paused_classes() -> dict[str, datetime | None]:
    """Return each paused crawler class and when its pause became active.

    Anyone may see this. A pending pause is left out, or a site could take a real request for a forged one.
    """
    pauses = Policy.objects.filter(site="", scope_type=PAUSE, status=Status.ACTIVE)
    return dict(pauses.order_by("crawler_class").values_list("crawler_class", "active_since"))


def get_class_coverage() -> dict[str, bool]:
    """Return the name of each crawler class that may still send, and whether exclusions cover it."""
    running = instances.list_leased().values("token__crawler_class")
    classes = CrawlerClass.objects.filter(Q(retired_at=None) | Q(pk__in=running))
    return dict(classes.order_by("name").values_list("name", "covered"))


def has_current_policies(crawler_class: str) -> bool:
    """Return whether an exclusion or block binds the class. Until commit, none is added.

    Making a class user-initiated calls this as `CLASS_POLICIES_HOOK`.
    """
    feed.lock()
    current = Policy.objects.filter(status__in=(*LIVE, Status.REVOKING)).exclude(scope_type=PAUSE)
    return current.filter(crawler_class__in=(ALL_CLASSES, crawler_class)).exists()


def list_uncovered_classes() -> list[str]:
    """Return the names of the crawler classes that no exclusion stops."""
    return [name for name, covered in get_class_coverage().items() if not covered]
