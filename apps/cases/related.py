"""Activity related to a case: traffic to its sites, its jobs' other origins, and similar cases."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.urls import reverse
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.cases import access, sqlite_plans
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.core.pages.charts import Chart
from apps.records import access as records_access
from apps.records import store
from apps.records.access import JobOriginTotals

MARGIN = timedelta(hours=12)
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)
# The page links to the rest.
MAX_CHARTS = 2
MAX_JOBS = 3
MAX_ORIGINS = 8
MAX_RELATED = 5


class SiteTraffic(NamedTuple):
    chart: Chart
    link: str


class JobActivity(NamedTuple):
    name: str
    other_origins: list[JobOriginTotals]
    total: int
    link: str


class RelatedCase(NamedTuple):
    case: Case
    shares: list[str]


class RelatedActivity:
    """Looks up what happened during a case's period, extended by `MARGIN` at each end."""

    def __init__(self, staff: StaffCaller, case: Case, records: Sequence[CitedRecord]) -> None:
        self._staff, self._case, self._records = staff, case, records
        self._keys = [row.site for row in case.sites.all()]
        self._moments = [record.timestamp for record in records]
        until = case.until or (case.since and (case.closed_at or timezone.now()))
        times = [*self._moments, *filter(None, (case.since, until))] or [case.created_at - MARGIN]
        # A reporter may name any time.
        times = [min(max(at, EARLIEST), timezone.now()) for at in times]
        self._since, self._until = min(times) - MARGIN, max(times) + MARGIN
        self._jobs = [job for job, _ in Counter(record.job for record in records if record.job).most_common()]

    def traffic(self) -> list[SiteTraffic]:
        """Return a chart of requests for each of the case's first sites."""
        return [
            SiteTraffic(
                records_access.get_traffic_chart(
                    self._staff, row.site, self._since, self._until, self._moments
                ),
                _records_link(self._since, self._until, origin=row.origin),
            )
            for row in self._case.sites.all()[:MAX_CHARTS]
        ]

    def jobs(self) -> list[JobActivity]:
        """Return the other origins that the most cited jobs crawled.

        The period is widened to whole days, so that only rollups are read.
        """
        since, until = store.midnight(self._since.date()), store.midnight(self._until.date() + timedelta(1))
        jobs = []
        for name in self._jobs[:MAX_JOBS]:
            touched = records_access.list_job_origins(self._staff, name, since, until)
            others = [each for each in touched if each.site not in self._keys]
            jobs.append(
                JobActivity(name, others[:MAX_ORIGINS], len(others), _records_link(since, until, job=name))
            )
        return jobs

    def related(self) -> list[RelatedCase]:
        """Return the newest cases that share a complainant, a request, a job or a site, in that order."""
        uuids = [record.request_uuid for record in self._records]
        around = (self._since, self._until)
        kinds = {
            "request": CitedRecord.objects.filter(request_uuid__in=uuids),
            "job": CitedRecord.objects.filter(job__in=self._jobs, timestamp__range=around),
            "site": CaseSite.objects.filter(site__in=self._keys),
        }
        others = access.list_cases_for_staff(self._staff).order_by("-created_at")
        others = others.only("type", "status", "tenant", "created_at", "subject", "merged_into")
        others = others.exclude(merged_into=self._case.pk)
        related: dict[Case, RelatedCase] = {}
        # A second mail that answers none of ours opens a second case, and often names no site.
        if self._case.complainant:
            same_address = others.filter(complainant=self._case.complainant).exclude(pk=self._case.pk)
            related = {case: RelatedCase(case, ["email address"]) for case in same_address[:MAX_RELATED]}
        for kind, rows in kinds.items():
            latest = sqlite_plans.keep_latest(rows.exclude(case=self._case).values("case"))
            for case in others.filter(pk__in=latest)[:MAX_RELATED]:
                related.setdefault(case, RelatedCase(case, [])).shares.append(kind)
        return list(related.values())


def _records_link(since: datetime, until: datetime, **subject: str) -> str:
    period = {"since": f"{since:%Y-%m-%d %H:%M}", "until": f"{until:%Y-%m-%d %H:%M}"}
    return reverse("staff:records", query=subject | period)
