"""Authorised reads of log checks. A stored result is shown only while its records could be shown too."""

from collections.abc import Iterable, Sequence
from itertools import chain
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core.api.pagination import HTML_PAGE_SIZE, CursorPage
from apps.core.problems import Forbidden, require_found
from apps.logchecks import checking
from apps.logchecks.models import (
    HOSTS_IN_LINES,
    READ_RECORD,
    SUSPICIOUS,
    WITH_RECORD,
    Line,
    LogCheck,
    Note,
    Result,
)
from apps.logchecks.rows import Row
from apps.records import disclosure
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim, Permission
from apps.tenants.ownership import Ownership


def list_claims(caller: SiteCaller) -> list[Claim]:
    """Return the caller's current claims, sorted by site."""
    return sorted(OwnedSites(caller).claims(), key=lambda claim: claim.site)


def visible_checks(caller: SiteCaller) -> QuerySet[LogCheck]:
    """Return the organisation's unexpired checks, newest first."""
    unexpired = LogCheck.objects.filter(tenant_id=caller.tenant_id, expires_at__gt=timezone.now())
    return unexpired.order_by("-created_at")


def get_check(caller: SiteCaller, uuid: UUID) -> LogCheck:
    """Return one of the caller's checks, after marking the lines whose records have expired since."""
    check = require_found(visible_checks(caller).filter(pk=uuid).first())
    checking.expire_lines(check)
    return check


def can_read_lines(caller: SiteCaller, check: LogCheck) -> bool:
    """Return whether the caller has held, without a break, every site whose records the check read."""
    claims = {key: claim for key, claim in check.claims.items() if not key.endswith(HOSTS_IN_LINES)}
    domains = {
        key.removesuffix(HOSTS_IN_LINES): check.claims[key] for key in check.claims.keys() - claims.keys()
    }
    # A host can only have been lost with its domain, or with another claim under that.
    inner = Claim.objects.filter(sites.within_any(domains)).values_list("site", flat=True)
    if lost := _list_lost(caller, check, _inherit_claims({*domains, *inner}, domains)):
        lines = check.lines.filter(result__in=READ_RECORD).values_list("site", flat=True).distinct()
        under = [Q(site__startswith=key) for key in lost if sites.is_domain(key)]
        hosts = lines.filter(sites.any_of([Q(site__in=lost), *under]))
        claims = _inherit_claims(hosts, domains) | claims
    return not _list_lost(caller, check, claims)


def can_change(caller: SiteCaller, check: LogCheck) -> bool:
    """Return whether the caller may correct or delete a check. Whoever started it always may."""
    return check.actor == caller.actor.name or caller.can(Permission.WRITE_REPORTS)


def can_recheck(caller: SiteCaller, check: LogCheck) -> bool:
    """Return whether the check still has its lines as they were read, and the caller may correct them."""
    return can_change(caller, check) and check.batches.exists()


def visible_lines(caller: SiteCaller, check: LogCheck, results: Sequence[str] = ()) -> QuerySet[Line]:
    """Return the check's lines in log order, optionally only those with these results."""
    if not can_read_lines(caller, check):
        raise Forbidden("You no longer have access to a site in this result.", code="origin_not_covered")
    lines = check.lines.order_by("position")
    return lines.filter(result__in=results) if results else lines


def list_rows(caller: SiteCaller, lines: Sequence[Line]) -> list[Row]:
    """Pair each line with its record, if the caller may see that record now."""
    compared = {
        line.pk for line in lines if line.result in WITH_RECORD and Note.UNDISCLOSED not in line.notes
    }
    uuids = {line.request_uuid for line in lines if line.request_uuid and line.pk in compared}
    findings = chain.from_iterable(disclosure.look_up_all(caller, uuids).values())
    records = {finding.record.pk: finding.record for finding in findings if finding.record}
    return [
        Row(line, records.get((line.request_uuid, line.recorded_at)) if line.pk in compared else None)
        for line in lines
    ]


def get_row_page(caller: SiteCaller, check: LogCheck, result: Result | None, start: int) -> CursorPage[Row]:
    """Return one page of rows from position `start`, optionally only those with this result."""
    lines = visible_lines(caller, check, [result] if result else ()).filter(position__gte=start)
    page = list(lines[: HTML_PAGE_SIZE + 1])
    next_cursor = str(page.pop().position) if len(page) > HTML_PAGE_SIZE else None
    return CursorPage(list_rows(caller, page), next_cursor)


def guess_impersonated_origin(caller: SiteCaller, check: LogCheck) -> str:
    """Return the origin that the suspicious lines are probably from, or "", to prefill a form."""
    line_sites = visible_lines(caller, check, SUSPICIOUS).values_list("site", flat=True)[:HTML_PAGE_SIZE]
    site = next(filter(None, line_sites), "")
    return sites.origin_of(site) if site else find_only_origin(caller, check)


def find_only_origin(caller: SiteCaller, check: LogCheck) -> str:
    """Return the origin chosen for the check, or else of the caller's one site (with its www), or ""."""
    site, keys = check.site, [claim.site for claim in list_claims(caller)]
    if not site and len({sites.host_of(key).removeprefix("www.") for key in keys}) == 1:
        site = min(keys, key=len)
    return sites.origin_of(site) if site else ""


def _inherit_claims(keys: Iterable[str], claims: dict[str, str]) -> dict[str, str]:
    """Return for each site the value in `claims` of the nearest domain that covers it."""
    return {key: next(filter(None, map(claims.get, sites.covering_keys(key)))) for key in keys}


def _list_lost(caller: SiteCaller, check: LogCheck, claims: dict[str, str]) -> list[str]:
    """Return the sites that the caller has not held ever since the check read them under these claims."""
    ownership, now = Ownership(claims), timezone.now()

    def is_held(site: str) -> bool:
        holder = ownership.holder(site)
        if not (claims[site] and holder and caller.owns(site, holder, in_good_standing=True)):
            return False
        # A later proof of the same site, or of the domain above it, is another claim but no break.
        return str(holder.uuid) == claims[site] or any(
            since <= check.created_at and now < until
            for since, until in ownership.periods(caller.tenant_id, site)
        )

    return [site for site in claims if not is_held(site)]
