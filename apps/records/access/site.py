"""What an organisation may read of its records and traffic."""

from dataclasses import dataclass
from datetime import date, datetime
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.records import disclosure, retention, store
from apps.records.models import Unlock
from apps.records.store import DAY
from apps.records.traffic import HOUR, Traffic
from apps.tenants import ownership
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission

# An organisation with more sites than this charts them one at a time, which keeps the page quick.
MAX_SITES_TOGETHER = 20
PERIODS = (1, 7, 30, 90)


@dataclass(frozen=True)
class Overview:
    """The data of the traffic page."""

    traffic: Traffic
    # The claims whose records the caller may see for only part of the period.
    added_late: list[Claim]
    # The claims whose records it may not see at all.
    suspended: list[Claim]


def look_up_request(caller: SiteCaller, uuid: UUID) -> list[disclosure.Finding]:
    """Return the findings for a request id.

    There is at least one, and the one with the most access is first.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    return disclosure.look_up_all(caller, [uuid])[uuid]


def list_unlocks(caller: SiteCaller) -> QuerySet[Unlock]:
    """Return the organisation's unlocks. `disclosure.list_unlocked_records` gives their records."""
    caller.require_permission(Permission.READ_REQUESTS)
    return Unlock.objects.filter(tenant_id=caller.tenant_id)


def list_site_keys(caller: SiteCaller) -> list[str]:
    """Return the keys of the caller's sites, sorted."""
    return sorted(OwnedSites(caller).keys)


def list_periods() -> list[int]:
    """Return the periods that can be charted, in days including today. None reaches past retention."""
    return sorted({min(days, settings.UCAP_RETENTION_DAYS) for days in PERIODS})


def get_overview(caller: SiteCaller, key: str | None, first_day: date, last_day: date) -> Overview:
    """Return the traffic of one site, or of all if `key` is None: by hour for one day, otherwise by day.

    The days are in UTC, and both are included.
    """
    caller.require_permission(Permission.READ_REQUESTS)
    if key:
        caller.require_site(key)
    claims = _list_claims(caller, key)
    keys = [key] if key else [claim.site for claim in claims]
    # A search refuses a suspended domain, even if a host under it has a proof of its own.
    hidden = all(claim.suspended for claim in claims)
    spans = [] if hidden else disclosure.list_readable_spans(caller, keys)
    now, days = timezone.now(), (last_day - first_day).days + 1
    hours = now.hour + 1 if first_day == now.date() else 24
    width, columns = (HOUR, hours) if days == 1 else (DAY, days)
    traffic = Traffic(spans, store.midnight(first_day), width, columns)
    oldest = max(traffic.start, retention.get_record_cutoff())
    always_readable = store.SpansBySite(span for span in spans if span.since <= oldest and now < span.until)
    return Overview(
        traffic,
        [claim for claim in claims if not claim.suspended and not always_readable.find(key or claim.site)],
        [claim for claim in claims if claim.suspended],
    )


def list_claims_added_after(caller: SiteCaller, key: str | None, since: datetime | None) -> list[Claim]:
    """Return the caller's claims whose records are not readable as far back as `since`."""
    oldest = retention.get_record_cutoff()
    since = max(since or oldest, oldest)
    if key:
        periods = ownership.Ownership([key]).periods(caller.tenant_id, key)
        return [] if periods and periods[-1][0] <= since else _list_claims(caller, key)
    claims = OwnedSites(caller).claims().filter(created_at__gt=since).exclude(history_since__lte=since)
    return list(claims.order_by("-created_at")[:MAX_SITES_TOGETHER])


def _list_claims(caller: SiteCaller, key: str | None) -> list[Claim]:
    if key:
        return list(filter(None, [ownership.find_holder(key)]))
    return list(OwnedSites(caller).claims().order_by("site"))
