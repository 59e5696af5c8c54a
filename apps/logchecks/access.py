"""A stored result is shown only as far as its records could be shown now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from uuid import UUID

from django.db.models import QuerySet
from django.utils import timezone

from apps.core.api.pagination import ROWS_ON_A_PAGE, Listing
from apps.core.problems import Forbidden, found
from apps.logchecks import checking
from apps.logchecks.models import DOUBTED, WITH_RECORD, Line, LogCheck, Note, Result
from apps.records import disclosure
from apps.records.addresses import disclosed
from apps.records.models import Record
from apps.tenants import sites
from apps.tenants.access import OwnedSites, SiteCaller
from apps.tenants.models import Claim
from apps.tenants.ownership import Ownership
from ucap.urls import InvalidURL, Target, parse_target

FIELD_WORDS = {
    "method": "method",
    "url": "path or query",
    "source_ip": "address",
    "timestamp": "time",
    "host": "site",
}
_REDACTED_FIELDS = ("url", "source_ip")


@dataclass(frozen=True)
class Row:
    """A line, with its record as the caller may see it at this moment."""

    line: Line
    record: Record | None

    @property
    def mismatches(self) -> list[str]:
        if not self.record:
            return []
        hidden = _REDACTED_FIELDS if self.record.redacted else ()
        return [name for name in self.line.mismatches.split() if name not in hidden]

    @property
    def differences(self) -> list[str]:
        return [FIELD_WORDS[name] for name in self.mismatches]

    @property
    def not_compared(self) -> list[str]:
        """Most logs have no host, which is not worth saying on every line."""
        return [FIELD_WORDS[name] for name in self.line.not_compared.split() if name != "host"]

    @property
    def notes(self) -> list[str]:
        return [str(Note(note).label) for note in self.line.notes.split()]

    @property
    def recorded_address(self) -> str:
        return (self.record and disclosed(self.record.source_ip)) or ""

    @property
    def address(self) -> str:
        return (
            self.line.source_ip
            if not self.record or "source_ip" in self.mismatches
            else self.recorded_address
        )

    @property
    def place(self) -> str:
        """The host and target: as logged where they differ from the record's, or there is none."""
        if not self.record:
            return self.line.host + self.line.target
        host, _, target = self.record.url.partition("://")[2].partition("/")
        host = self.line.host if "host" in self.mismatches else host
        return host + (self.line.target if "url" in self.mismatches else f"/{target}")

    @property
    def time(self) -> datetime | None:
        return self.line.timestamp or (self.record.timestamp if self.record else None)

    @cached_property
    def to_exclude(self) -> Target | None:
        """None where an exclusion would not help, or there is no telling what to exclude."""
        if self.line.result in DOUBTED:
            return None
        if self.record:
            return None if self.record.redacted else parse_target(self.record.url)
        with suppress(InvalidURL):
            if self.line.site and self.line.target:
                return parse_target(sites.origin_of(self.line.site) + self.line.target)
        return None


def own_sites(caller: SiteCaller) -> list[Claim]:
    return sorted(OwnedSites(caller).claims(), key=lambda claim: claim.site)


def checks(caller: SiteCaller) -> QuerySet[LogCheck]:
    kept = LogCheck.objects.filter(tenant_id=caller.tenant_id, expires_at__gt=timezone.now())
    return kept.order_by("-created_at")


def access_check(caller: SiteCaller, uuid: UUID) -> LogCheck:
    check = found(checks(caller).filter(pk=uuid).first())
    checking.expire_lines(check)
    return check


def is_readable(caller: SiteCaller, check: LogCheck) -> bool:
    ownership = Ownership(check.claims)
    return all(
        (holder := ownership.holder(site))
        and str(holder.uuid) == claim
        and caller.owns(site, holder, in_good_standing=True)
        for site, claim in check.claims.items()
    )


def lines_of(caller: SiteCaller, check: LogCheck, results: Sequence[str] = ()) -> QuerySet[Line]:
    if not is_readable(caller, check):
        raise Forbidden("You no longer have access to a site in this result.", code="origin_not_covered")
    lines = check.lines.order_by("position")
    return lines.filter(result__in=results) if results else lines


def rows(caller: SiteCaller, lines: Sequence[Line]) -> list[Row]:
    uuids = {line.request_uuid for line in lines if line.request_uuid and line.result in WITH_RECORD}
    findings = [each for some in disclosure.look_up_all(caller, uuids).values() for each in some]
    records = {each.record.pk: each.record for each in findings if each.record}
    return [Row(line, records.get((line.request_uuid, line.recorded_at))) for line in lines]


def page_of_rows(caller: SiteCaller, check: LogCheck, result: Result | None, start: int) -> Listing[Row]:
    lines = lines_of(caller, check, [result] if result else ()).filter(position__gte=start)
    some = list(lines[: ROWS_ON_A_PAGE + 1])
    following = str(some.pop().position) if len(some) > ROWS_ON_A_PAGE else None
    return Listing(rows(caller, some), following)


def likeliest_origin(caller: SiteCaller, check: LogCheck) -> str:
    """Where the doubted lines are from, for a form to start with."""
    placed = lines_of(caller, check, DOUBTED).values_list("site", flat=True)[:ROWS_ON_A_PAGE]
    site = next(filter(None, placed), check.site)
    if not site and len(own := own_sites(caller)) == 1:
        site = own[0].site
    return sites.origin_of(site) if site and not sites.is_domain(site) else ""
