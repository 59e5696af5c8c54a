"""Staff's reads of crawler classes, fleet tokens and signing keys."""

from collections import Counter
from uuid import UUID

from django.db.models import Prefetch, QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core.problems import require_found
from apps.crawlers import instances, keyring
from apps.crawlers.models import CrawlerClass, FleetToken, SigningKey


def list_crawler_classes(staff: StaffCaller) -> QuerySet[CrawlerClass]:
    """Return every class, with its unrevoked tokens in `live_tokens`."""
    tokens = Prefetch("fleettoken_set", _live_tokens(staff).order_by("created_at"), "live_tokens")
    return CrawlerClass.objects.order_by("name").prefetch_related(tokens)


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
