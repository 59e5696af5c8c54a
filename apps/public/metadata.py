"""What the operator publishes about itself, all of it from its real configuration."""

from datetime import datetime

from django.conf import settings
from msgspec import Struct

from apps.cases.service_levels import get_targets
from apps.core.api.idempotency import REPLAY_WINDOW
from apps.core.http.urls import absolute_url
from apps.crawlers.gaps import list_gaps
from apps.crawlers.models import CrawlerClass
from apps.exclusions.access import list_paused_classes, list_uncovered_classes
from apps.exclusions.leases import get_poll_seconds
from apps.records.retention import TOMBSTONE_PERIOD, find_records_deleted_before
from ucap.scopes import ScopeType
from ucap.wire import Conduct

MAX_PUBLISHED_GAPS = 100

MISSING_WHEN = [
    "A record arrives some seconds after its request, and later if the portal was unreachable.",
    "A crawler whose machine is lost may lose its latest records. Our metadata lists those times.",
    "A record may be over a minute late, or too damaged to store. Our metadata lists those times too.",
    "A restore from backup loses the records that arrived after the backup.",
]
QUEUED_REQUESTS = (
    "Each request is checked just before it is sent, so queued requests and redirects obey an exclusion. "
    "One that was already sent may still arrive."
)
LIMITS = [
    "An exclusion stops only our crawlers. It replaces neither robots.txt nor your own access controls.",
    "Anyone can copy a request id or a User-Agent. Only a valid signature shows that a request came from us.",
    "A signature says who sent a request, not that it was allowed.",
]
UNSIGNED_CRAWLERS = (
    "We also run crawlers that do not yet sign or record their requests. Exclusions do not stop them."
)


class Period(Struct):
    since: datetime
    until: datetime


class Records(Struct):
    # Set while `retention_days` reaches back to records that a shorter retention removed.
    kept_since: datetime | None
    expired_answer_days: int
    kept_query_names: list[str]
    source_addresses: str
    may_be_missing_when: list[str]
    may_be_missing_during: list[Period]


class Propagation(Struct):
    typical_seconds: float
    max_seconds: int
    queued_requests: str


class Exclusions(Struct):
    scopes: list[str]
    not_covered: list[str]
    propagation_delay: Propagation


class PublishedClass(Struct):
    name: str
    covered: bool
    purpose: str
    fetches: str
    use_of_results: str
    conduct: Conduct
    paused_since: datetime | None
    # All the networks that it sends from, in CIDR notation. Empty if the operator does not publish them.
    addresses: list[str]
    agent_card: str
    signature_agent: str
    # A retired class sends nothing more. It stays listed, because old logs still name it.
    retired_at: datetime | None


class ServiceLevels(Struct):
    first_response_hours: int
    resolution_hours: int


class ServiceLevelsByType(ServiceLevels):
    """The two figures are the longest of any type's."""

    by_type: dict[str, ServiceLevels]


class Metadata(Struct):
    ucap_version: str
    verification_base: str
    authorization_endpoint: str
    retention_days: int
    supported_features: list[str]
    operator: str
    operator_name: str
    documentation: str
    idempotency_hours: int
    case_retention_days: int
    audit_retention_days: int
    crawler_classes: list[PublishedClass]
    # The operator also runs crawlers that neither sign nor record, and that exclusions do not stop.
    has_unsigned_crawlers: bool
    records: Records
    exclusions: Exclusions
    service_levels: ServiceLevelsByType
    escalation_contact: str
    limits: list[str]


def list_published_classes() -> list[PublishedClass]:
    """Return every crawler class, retired ones included."""
    paused = list_paused_classes()
    return [
        PublishedClass(
            row.name,
            row.covered,
            row.purpose,
            row.fetches,
            row.use_of_results,
            row.conduct,
            paused.get(row.name),
            row.addresses,
            absolute_url("agent_card", row.name),
            row.signature_agent,
            row.retired_at,
        )
        for row in CrawlerClass.objects.order_by("name")
    ]


def current_metadata() -> Metadata:
    """Build the metadata document from the settings and the database."""
    api, classes = settings.SITE_API_URL, list_published_classes()
    return Metadata(
        ucap_version="1",
        verification_base=api,
        authorization_endpoint=absolute_url("site_api:authorizations"),
        retention_days=settings.UCAP_RETENTION_DAYS,
        supported_features=["request-verification", "abuse-reports", "exclusions"],
        operator=settings.UCAP_OPERATOR_URL,
        operator_name=settings.UCAP_OPERATOR_NAME,
        documentation=absolute_url("bot"),
        idempotency_hours=int(REPLAY_WINDOW.total_seconds() // 3600),
        case_retention_days=settings.UCAP_CASE_RETENTION_DAYS,
        audit_retention_days=settings.UCAP_AUDIT_RETENTION_DAYS,
        crawler_classes=classes,
        has_unsigned_crawlers=settings.UCAP_HAS_UNSIGNED_CRAWLERS,
        records=Records(
            kept_since=find_records_deleted_before(),
            expired_answer_days=TOMBSTONE_PERIOD.days,
            kept_query_names=sorted(settings.UCAP_KEPT_QUERY_NAMES),
            source_addresses=settings.UCAP_SOURCE_ADDRESSES,
            may_be_missing_when=MISSING_WHEN,
            may_be_missing_during=published_gaps(),
        ),
        exclusions=Exclusions(
            scopes=[scope_type.value for scope_type in ScopeType],
            not_covered=list_uncovered_classes(),
            # One poll to hear of a change and, at worst, one more to acknowledge it.
            propagation_delay=Propagation(
                2 * get_poll_seconds(), settings.UCAP_LEASE_SECONDS, QUEUED_REQUESTS
            ),
        ),
        service_levels=_service_levels(),
        escalation_contact=f"mailto:{settings.UCAP_CONTACT_EMAIL}",
        limits=[*LIMITS, UNSIGNED_CRAWLERS] if settings.UCAP_HAS_UNSIGNED_CRAWLERS else LIMITS,
    )


def _service_levels() -> ServiceLevelsByType:
    by_type = {type.value: ServiceLevels(*target) for type, target in get_targets().items()}
    return ServiceLevelsByType(
        max(levels.first_response_hours for levels in by_type.values()),
        max(levels.resolution_hours for levels in by_type.values()),
        by_type,
    )


def published_gaps() -> list[Period]:
    """Return the periods in which records may be missing. If there are too many, merge the oldest."""
    periods = [Period(*gap) for gap in list_gaps()]
    if oldest := periods[: 1 - MAX_PUBLISHED_GAPS]:
        periods[: len(oldest)] = [Period(oldest[0].since, oldest[-1].until)]
    return periods
