"""What an organisation reads of its traffic."""

from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.records import disclosure, retention, store
from apps.records.store import DAY
from apps.records.traffic import HOUR, Traffic
from apps.tenants import ownership
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission

# More sites than this are charted one at a time, which keeps the page quick.
MAX_SITES_TOGETHER = 20
PERIODS = (1, 7, 30, 90)


@dataclass(frozen=True)
class Overview:
    traffic: Traffic
    # Those whose records the caller may not see for part of the time, and those it may not see at all.
    begun_late: list[Claim]
    suspended: list[Claim]


def findings_for(caller: SiteCaller, uuid: UUID) -> list[disclosure.Finding]:
    """Look up a request id. There is always at least one finding, and the most open comes first."""
    caller.require_permission(Permission.READ_REQUESTS)
    return disclosure.look_up_all(caller, [uuid])[uuid]


def site_keys(caller: SiteCaller) -> list[str]:
    return sorted(OwnedSites(caller).keys)


def periods() -> list[int]:
    """In days, today included. The day that is partly past retention is never among them."""
    return sorted({min(days, settings.UCAP_RETENTION_DAYS) for days in PERIODS})


def overview(caller: SiteCaller, key: str | None, days: int) -> Overview:
    """Of one site, or all of them. Today alone goes by hour."""
    caller.require_permission(Permission.READ_REQUESTS)
    if key:
        caller.require_site(key)
    claims = _claims(caller, key)
    keys = [key] if key else [claim.site for claim in claims]
    spans = disclosure.readable(caller, keys)
    now = timezone.now()
    start = store.midnight(now.date()) - (days - 1) * DAY
    width, columns = (HOUR, now.hour + 1) if days == 1 else (DAY, days)
    throughout = {span.site for span in spans if span.since <= start and now < span.until}
    return Overview(
        Traffic(keys, spans, start, width, columns),
        [claim for claim in claims if not claim.suspended and (key or claim.site) not in throughout],
        [claim for claim in claims if claim.suspended],
    )


def begun_after(caller: SiteCaller, key: str | None, since: datetime | None) -> list[Claim]:
    """The claims that a search from that time reaches back beyond."""
    oldest = retention.oldest_served()
    since = max(since or oldest, oldest)
    if key:
        periods = ownership.Ownership([key]).periods(caller.tenant_id, key)
        return [] if periods and periods[-1][0] <= since else _claims(caller, key)
    claims = OwnedSites(caller).claims().filter(created_at__gt=since).exclude(history_since__lte=since)
    return list(claims.order_by("-created_at")[:MAX_SITES_TOGETHER])


def _claims(caller: SiteCaller, key: str | None) -> list[Claim]:
    if key:
        return list(filter(None, [ownership.find_holder(key)]))
    return list(OwnedSites(caller).claims().order_by("site"))
