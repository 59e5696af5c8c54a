"""Reads of crawler classes, fleet tokens and signing keys. Anyone may know the classes' names."""

from collections import Counter
from uuid import UUID

from django.db.models import F, Prefetch, QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.crawlers import instances, keyring
from apps.crawlers.models import CrawlerClass, FleetToken, SigningKey


def get_crawler_names() -> dict[str, str]:
    """Return each class's name, and the name that sites see in its User-Agent and write in robots.txt.

    Retired classes are included, because records and old logs still name them.
    """
    return dict(CrawlerClass.objects.order_by("name").values_list("name", "robots_token"))


def list_crawler_names() -> list[str]:
    """Return the names that sites see, each once."""
    return sorted(set(get_crawler_names().values()))


def get_crawler_labels() -> dict[str, str]:
    """Return each class's label, such as "SearchBot (search)". Several classes may share the first part."""
    return {name: f"{token} ({name})" for name, token in get_crawler_names().items()}


def list_names_ignoring_robots() -> list[str]:
    """Return the names that sites see of the classes in use that do not read robots.txt."""
    classes = CrawlerClass.objects.filter(retired_at=None, obeys_robots_txt=False)
    return sorted(classes.values_list("robots_token", flat=True))


def list_crawler_classes(staff: StaffCaller) -> QuerySet[CrawlerClass]:
    """Return every class, with its unrevoked tokens in `live_tokens`."""
    tokens = Prefetch("fleettoken_set", _live_tokens(staff).order_by("created_at"), "live_tokens")
    return CrawlerClass.objects.order_by(F("retired_at").asc(nulls_first=True), "name").prefetch_related(
        tokens
    )


def get_crawler_class(staff: StaffCaller, name: str) -> CrawlerClass:
    return require_found(list_crawler_classes(staff).filter(name=name).first())


def get_fleet_token(staff: StaffCaller, uuid: UUID) -> FleetToken:
    return require_found(_live_tokens(staff).select_related("crawler_class").filter(uuid=uuid).first())


def count_instances_by_token(staff: StaffCaller) -> dict[UUID, int]:
    """Return how many instances hold a lease, by their token's uuid."""
    staff.require_permission(StaffPermission.READ)
    return Counter(instances.list_leased().values_list("token", flat=True))


def list_signing_keys(staff: StaffCaller) -> list[tuple[SigningKey, str]]:
    """Return each published key with a description of its state."""
    staff.require_permission(StaffPermission.READ)
    return keyring.describe_keys()


def _live_tokens(staff: StaffCaller) -> QuerySet[FleetToken]:
    staff.require_permission(StaffPermission.READ)
    return FleetToken.objects.filter(revoked_at=None)
