"""Gives each line of a batch its result. It stores nothing but unlocks and wrong guesses."""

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
# A constant call id makes a wrong line that is checked again count as the same guess.
_CALL_ID = "log check"
_UNDISCLOSED = (verification.Result.WITHHELD, verification.Result.EXPIRED)


class BatchClassifier:
    """Compares one batch of a log's lines with the records that the caller may see."""

    def __init__(self, caller: SiteCaller, check: LogCheck, batch: Sequence[CrawlerLine]) -> None:
        self._caller, self._check, self._batch = caller, check, batch
        self._sites = LineSites(caller, check.site, (logged.entry for logged in batch))
        self._sites_read: set[str] = set()

    def classify_lines(self) -> list[Line]:
        """Return an unsaved `Line` for each line. Either every line of a batch has an id, or none has."""
        return (
            self._classify_by_id()
            if self._batch[0].entry.request_uuid
            else self._classify_by_details(self._batch)
        )

    def get_claims_used(self) -> dict[str, str]:
        """Return the id of the caller's claim to each site whose records `classify_lines` read.

        The id is empty if the caller has just lost the site.
        """
        ownership = Ownership(self._sites_read)
        holders = {site: ownership.holder(site) for site in self._sites_read}
        return {
            site: str(claim.uuid) if claim and self._caller.owns(site, claim) else ""
            for site, claim in holders.items()
        }

    def _classify_by_id(self) -> list[Line]:
        log_lines = [
            verification.LogLine(UUID(logged.entry.request_uuid), *comparison.get_details(logged.entry))
            for logged in self._batch
        ]
        verdicts = verification.verify_lines(self._caller, log_lines, _CALL_ID)
        undisclosed = disclosure.look_up(
            self._caller,
            {verdict.request_uuid for verdict in verdicts if verdict.result in _UNDISCLOSED},
        )
        lines = []
        for logged, verdict in zip(self._batch, verdicts, strict=True):
            finding = undisclosed.get(verdict.request_uuid)
            if verdict.record:
                lines.append(self._build_matched_line(logged, verdict.record, verdict.mismatches))
            elif finding and finding.trace:
                lines.append(
                    self._track_record(finding.trace, self._build_line(logged, Result(verdict.result)))
                )
            else:
                lines.append(self._build_unmatched_line(logged))
        return lines if self._sites_read else self._rematch_trace_ids(lines)

    def _rematch_trace_ids(self, unknown: list[Line]) -> list[Line]:
        """Match lines by their details when no id in the batch is ours.

        An id that the log did not label may be the site's own trace id.
        """
        without_ids = [
            CrawlerLine(logged.position, structs.replace(logged.entry, request_uuid=None), [])
            for logged in self._batch
            if logged.entry.guessed_id and Note.OTHER_NAME not in logged.notes
        ]
        lines = self._classify_by_details(without_ids)
        matched = {line.position: line for line in lines if line.result == Result.MATCHED}
        return [matched.get(line.position, line) for line in unknown]

    def _classify_by_details(self, batch: Sequence[CrawlerLine]) -> list[Line]:
        """Match lines by time, path and address, without using an id."""
        entries = [logged.entry for logged in batch]
        # A line that names its host is matched on that, whichever site was chosen.
        within = None if any(entry.host for entry in entries) else self._sites.chosen
        records, from_other_address = matching.match_lines(self._caller, self._check, entries, within)
        return [
            self._build_matched_line(logged, records[logged.entry.line], ())
            if logged.entry.line in records
            else self._build_unmatched_line(logged, other_address=logged.entry.line in from_other_address)
            for logged in batch
        ]

    def _build_matched_line(self, logged: CrawlerLine, record: Record, differences: Sequence[str]) -> Line:
        """Build the line for a request with a record.

        It keeps only the values that differ from the record.
        """
        entry = logged.entry
        mismatches, not_compared = comparison.compare(
            entry, comparison.get_details(entry), differences, record
        )
        if "source_ip" not in not_compared and not mask_address(record.source_ip):
            not_compared.append("source_ip")
        result = Result.RECOGNISED if entry.request_uuid else Result.MATCHED
        line = self._build_line(logged, Result.DIFFERENT if mismatches else result)
        line.request_uuid = record.request_uuid
        line.mismatches, line.not_compared = " ".join(mismatches), " ".join(not_compared)
        line.target = line.target if "url" in mismatches else ""
        line.source_ip = line.source_ip if "source_ip" in mismatches else ""
        line.site = line.site if "host" in mismatches else record.site
        return self._track_record(record, line)

    def _build_unmatched_line(self, logged: CrawlerLine, *, other_address: bool = False) -> Line:
        """Build the line for a request with no record, with notes on why it could still be ours."""
        if not other_address and (reason := self._sites.find_unchecked_reason(logged.entry)):
            return self._build_line(logged, Result.UNCHECKED, reason)
        timestamp = logged.entry.timestamp
        applies = {
            Note.OTHER_ADDRESS: other_address,
            Note.OTHER_NAME: Note.OTHER_NAME in logged.notes,
            Note.GAP: timestamp and verification.is_in_gap(timestamp, self._gaps),
            Note.RECENT: timestamp and abs(self._check.created_at - timestamp) < _SHIPPING_DELAY,
        }
        return self._build_line(
            logged, Result.NOT_RECOGNISED, *(note for note, is_true in applies.items() if is_true)
        )

    def _build_line(self, logged: CrawlerLine, result: Result, *notes: Note) -> Line:
        """Build a line from the values in the log."""
        entry = logged.entry
        return Line(
            log_check_id=self._check.uuid,
            position=logged.position,
            number=entry.line,
            request_uuid=entry.request_uuid,
            method=entry.method or "",
            host=entry.host or "",
            target=hide_secrets((entry.target or "").partition("#")[0])[:_MAX_TARGET_LENGTH],
            source_ip=entry.source_ip or "",
            timestamp=entry.timestamp,
            status=entry.status,
            site=self._sites.get_origin_key(entry),
            result=result,
            notes=" ".join([*notes, Note.REPEATED] if Note.REPEATED in logged.notes else notes),
        )

    def _track_record(self, trace: Trace, line: Line) -> Line:
        """Note the site and time of the record that a line's result depends on, and return the line."""
        self._sites_read.add(trace.site)
        line.recorded_at = None if line.result == Result.EXPIRED else trace.timestamp
        return line

    @cached_property
    def _gaps(self) -> list[Gap]:
        return list_gaps()
