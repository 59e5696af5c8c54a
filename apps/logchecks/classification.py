"""Gives each line of a batch its result. Nothing is stored here, apart from unlocks and wrong guesses."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from uuid import UUID

from msgspec import structs

from apps.crawlers.gaps import Gap, list_gaps
from apps.logchecks import matching
from apps.logchecks.filtering import CrawlerLine
from apps.logchecks.line_sites import LineSites
from apps.logchecks.models import Line, LogCheck, Note, Result
from apps.records import disclosure, verification
from apps.records.addresses import mask_address
from apps.records.models import Record, Trace
from apps.records.targets import hide_secrets
from apps.tenants.access import SiteCaller
from apps.tenants.ownership import Ownership
from ucap.logs import comparison

# A crawler ships a record within about a minute of its request.
_SHIPPING_DELAY = timedelta(minutes=2)
_MAX_TARGET_LENGTH = 2000
# The same wrong line, checked again, is the same guess.
_CALL_ID = "log check"
_UNDISCLOSED = (verification.Result.WITHHELD, verification.Result.EXPIRED)


class BatchClassifier:
    def __init__(self, caller: SiteCaller, check: LogCheck, batch: Sequence[CrawlerLine]) -> None:
        self._caller, self._check, self._batch = caller, check, batch
        self._places = LineSites(caller, check.site, (kept.entry for kept in batch))
        self._sites_read: set[str] = set()

    def lines(self) -> list[Line]:
        """Either every line of a batch has an id, or none has."""
        return self._by_id() if self._batch[0].entry.request_uuid else self._by_likeness(self._batch)

    def claims(self) -> dict[str, str]:
        """For each site whose records `lines` drew on, the caller's claim. Empty if it has just lost it."""
        ownership = Ownership(self._sites_read)
        holders = {site: ownership.holder(site) for site in self._sites_read}
        return {
            site: str(claim.uuid) if claim and self._caller.owns(site, claim) else ""
            for site, claim in holders.items()
        }

    def _by_id(self) -> list[Line]:
        asked = [
            verification.LogLine(UUID(kept.entry.request_uuid), *comparison.get_details(kept.entry))
            for kept in self._batch
        ]
        verdicts = verification.verify_lines(self._caller, asked, _CALL_ID)
        undisclosed = disclosure.look_up(
            self._caller,
            {each.request_uuid for each in verdicts if each.result in _UNDISCLOSED},
        )
        lines = []
        for kept, verdict in zip(self._batch, verdicts, strict=True):
            finding = undisclosed.get(verdict.request_uuid)
            if verdict.record:
                lines.append(self._with_record(kept, verdict.record, verdict.mismatches))
            elif finding and finding.trace:
                lines.append(self._drawing_on(finding.trace, self._as_logged(kept, Result(verdict.result))))
            else:
                lines.append(self._without_record(kept))
        return lines if self._sites_read else self._allowing_for_trace_ids(lines)

    def _allowing_for_trace_ids(self, unknown: list[Line]) -> list[Line]:
        """Where none of the ids is ours, those without a label may be the site's own trace ids."""
        without_ids = [
            CrawlerLine(kept.position, structs.replace(kept.entry, request_uuid=None), [])
            for kept in self._batch
            if kept.entry.guessed_id and Note.OTHER_NAME not in kept.notes
        ]
        lines = self._by_likeness(without_ids)
        matched = {line.position: line for line in lines if line.result == Result.MATCHED}
        return [matched.get(line.position, line) for line in unknown]

    def _by_likeness(self, batch: Sequence[CrawlerLine]) -> list[Line]:
        entries = [kept.entry for kept in batch]
        # A line that names its host is matched on that, whichever site was chosen.
        within = None if any(entry.host for entry in entries) else self._places.chosen
        records, from_other_address = matching.match_lines(self._caller, self._check, entries, within)
        return [
            self._with_record(kept, records[kept.entry.line], ())
            if kept.entry.line in records
            else self._without_record(kept, other_address=kept.entry.line in from_other_address)
            for kept in batch
        ]

    def _with_record(self, kept: CrawlerLine, record: Record, found: Sequence[str]) -> Line:
        entry = kept.entry
        mismatches, not_compared = comparison.compare(entry, comparison.get_details(entry), found, record)
        if "source_ip" not in not_compared and not mask_address(record.source_ip):
            not_compared.append("source_ip")
        result = Result.RECOGNISED if entry.request_uuid else Result.MATCHED
        line = self._as_logged(kept, Result.DIFFERENT if mismatches else result)
        line.request_uuid = record.request_uuid
        line.mismatches, line.not_compared = " ".join(mismatches), " ".join(not_compared)
        line.target = line.target if "url" in mismatches else ""
        line.source_ip = line.source_ip if "source_ip" in mismatches else ""
        line.site = line.site if "host" in mismatches else record.site
        return self._drawing_on(record, line)

    def _without_record(self, kept: CrawlerLine, *, other_address: bool = False) -> Line:
        if not other_address and (reason := self._places.why_unseen(kept.entry)):
            return self._as_logged(kept, Result.UNCHECKED, reason)
        at = kept.entry.timestamp
        applies = {
            Note.OTHER_ADDRESS: other_address,
            Note.OTHER_NAME: Note.OTHER_NAME in kept.notes,
            Note.GAP: at and verification.is_in_gap(at, self._gaps),
            Note.RECENT: at and abs(self._check.created_at - at) < _SHIPPING_DELAY,
        }
        return self._as_logged(kept, Result.NOT_RECOGNISED, *(note for note, so in applies.items() if so))

    def _as_logged(self, kept: CrawlerLine, result: Result, *notes: Note) -> Line:
        entry = kept.entry
        return Line(
            log_check_id=self._check.uuid,
            position=kept.position,
            number=entry.line,
            request_uuid=entry.request_uuid,
            method=entry.method or "",
            host=entry.host or "",
            target=hide_secrets((entry.target or "").partition("#")[0])[:_MAX_TARGET_LENGTH],
            source_ip=entry.source_ip or "",
            timestamp=entry.timestamp,
            status=entry.status,
            site=self._places.site_of(entry),
            result=result,
            notes=" ".join([*notes, Note.REPEATED] if Note.REPEATED in kept.notes else notes),
        )

    def _drawing_on(self, trace: Trace, line: Line) -> Line:
        self._sites_read.add(trace.site)
        line.recorded_at = None if line.result == Result.EXPIRED else trace.timestamp
        return line

    @cached_property
    def _gaps(self) -> list[Gap]:
        return list_gaps()
