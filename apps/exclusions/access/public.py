"""What anyone may know: which crawler classes are covered, and which are paused."""

from datetime import datetime

from apps.crawlers.models import CrawlerClass
from apps.exclusions.models import PAUSE, Policy, Status


def list_paused_classes() -> dict[str, datetime | None]:
    """Return each paused crawler class and when its pause became active.

    Anyone may see this. A pending pause is left out, or a site could take a real request for a forged one.
    """
    pauses = Policy.objects.filter(site="", scope_type=PAUSE, status=Status.ACTIVE)
    return dict(pauses.order_by("crawler_class").values_list("crawler_class", "active_since"))


def get_class_coverage() -> dict[str, bool]:
    """Return each crawler class's name, and whether exclusions cover it."""
    return dict(CrawlerClass.objects.order_by("name").values_list("name", "covered"))


def get_crawler_names() -> dict[str, str]:
    """Return each crawler class's name, and the name that sites see in its User-Agent."""
    return dict(CrawlerClass.objects.order_by("name").values_list("name", "robots_token"))


def list_uncovered_classes() -> list[str]:
    """Return the names of the crawler classes that no exclusion stops."""
    return [name for name, covered in get_class_coverage().items() if not covered]
