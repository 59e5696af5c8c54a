"""Turns the verdicts on a batch of lines into the lines that a check stores."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from msgspec import structs

from apps.logchecks.filtering import CrawlerLine
from apps.logchecks.models import HOSTS_IN_LINES, READ_RECORD, LogCheck, Note, Result
from apps.logchecks.new_lines import NewLine
from apps.records import verification
from apps.records.line_sites import LineSites
from apps.records.models import Record
from apps.records.targets import hide_secrets
from apps.records.verification import Verdict
from apps.tenants.access import SiteCaller
from ucap.logs import Entry
from ucap.logs.comparison import has_invented_id

# A crawler ships a record within about a minute of its request.
_SHIPPING_DELAY = timedelta(minutes=2)
_MAX_TARGET_LENGTH = 2000
_IDS_PER_QUERY = 1000
_RESULTS = {
    verification.Result.VERIFIED: Result.RECOGNISED,
    verification.Result.MATCHED: Result.MATCHED,
    verification.Result.MISMATCH: Result.DIFFERENT,
    verification.Result.WITHHELD: Result.WITHHELD,
    verification.Result.EXPIRED: Result.EXPIRED,
    verification.Result.NOT_FOUND: Result.NOT_RECOGNISED,
    verification.Result.NOT_CHECKED: Result.UNCHECKED,
}


class BatchClassifier:
    """Has one batch of a log's lines verified, and builds what is stored of them."""

    def __init__(self, caller: SiteCaller, check: LogCheck, batch: Sequence[CrawlerLine]) -> None:
        self._caller, self._check, self._batch = caller, check, batch
        # Lines of several files may have the same number.
        self._entries = [structs.replace(logged.entry, line=index) for index, logged in enumerate(batch)]
        self._sites = LineSites(caller, self._entries, check.site)
        # The sites whose records were read: those that `Line.site` names, and any others.
        self._sites_in_lines: set[str] = set()
        self._other_sites: set[str] = set()

    def classify_lines(self) -> list[NewLine]:
        """Return what to store for each line."""
        verdicts = self._verify(self._entries)
        if not any(verdict.trace for verdict in verdicts.values()):
            verdicts |= self._match_despite_ids()
        return [self._build_line(logged, verdicts[index]) for index, logged in enumerate(self._batch)]

    def get_claims_used(self) -> dict[str, str]:
        """Return the id of the caller's claim to each site whose records `classify_lines` read.

        Hosts under a claimed domain share one entry, if their lines name them.
        """
        claims, ownership = {}, self._sites.ownership
        for site in self._sites_in_lines | self._other_sites:
            if not (claim := ownership.holder(site)):
                claims[site] = ""
            elif site in self._other_sites or site == claim.site:
                claims[site] = str(claim.uuid)
            elif (key := claim.site + HOSTS_IN_LINES) not in claims:
                claims[key] = str(claim.uuid)
        return claims

    def _verify(self, entries: Sequence[Entry]) -> dict[int, Verdict]:
        verdicts = verification.verify_lines(self._caller, entries, self._sites, self._find_taken)
        return {entry.line: verdict for entry, verdict in zip(entries, verdicts, strict=True)}

    def _find_taken(self, records: Sequence[Record]) -> Iterator[UUID | None]:
        oldest, newest = self._check.oldest_record, self._check.newest_record
        if not (oldest and newest):
            return
        # Most logs are in order of time, so few records lie within the period of the earlier batches.
        uuids = [record.request_uuid for record in records if oldest <= record.timestamp <= newest]
        # A line that has a record's id but differs from it is not its match.
        for start in range(0, len(uuids), _IDS_PER_QUERY):
            lines = self._check.lines.filter(request_uuid__in=uuids[start : start + _IDS_PER_QUERY])
            yield from (
                uuid
                for uuid, result in lines.values_list("request_uuid", "result")
                if result != Result.DIFFERENT
            )

    def _match_despite_ids(self) -> dict[int, Verdict]:
        """Match lines by their details when no id in the batch is ours.

        An id that the log did not label may be the site's own trace id.
        """
        without_ids = [
            structs.replace(entry, request_uuid=None)
            for entry, logged in zip(self._entries, self._batch, strict=True)
            if entry.request_uuid and entry.guessed_id and Note.OTHER_NAME not in logged.notes
        ]
        return {
            index: verdict
            for index, verdict in self._verify(without_ids).items()
            if verdict.result is not verification.Result.NOT_FOUND
        }

    def _build_line(self, logged: CrawlerLine, verdict: Verdict) -> NewLine:
        entry, record, trace = logged.entry, verdict.record, verdict.trace
        result = Result.UNCHECKED if verdict.reason else _RESULTS[verdict.result]
        site = (
            record.site if record and "host" not in verdict.mismatches else self._sites.get_origin_key(entry)
        )
        # Which of a withheld match's possible sites had the record is not told.
        read = [trace.site] if trace else self._sites.list_keys(entry) if result == Result.MATCHED else []
        (self._sites_in_lines if read == [site] and result in READ_RECORD else self._other_sites).update(read)
        has_own_uuid = entry.request_uuid and not record and result != Result.MATCHED
        own_uuid = UUID(entry.request_uuid) if has_own_uuid else None
        # The path and address of a redacted record must not come back with a new check.
        is_redacted = record and record.redacted
        target = hide_secrets((entry.target or "").partition("#")[0])[:_MAX_TARGET_LENGTH]
        return NewLine(
            position=logged.position,
            file="" if entry.file == self._check.file_name else entry.file or "",
            number=entry.line,
            request_uuid=record.request_uuid if record else own_uuid,
            method=entry.method or "",
            host=entry.host or "",
            target="" if is_redacted else target,
            source_ip="" if is_redacted else entry.source_ip or "",
            timestamp=entry.timestamp,
            status=entry.status,
            site=site,
            result=str(result),
            mismatches=" ".join(verdict.mismatches),
            not_compared="source_ip" if entry.proxied and not trace else " ".join(verdict.not_compared),
            notes=" ".join(self._list_notes(logged, verdict)),
            recorded_at=trace.timestamp if trace and result != Result.EXPIRED else None,
        )

    def _list_notes(self, logged: CrawlerLine, verdict: Verdict) -> list[Note]:
        entry, at = logged.entry, logged.entry.timestamp
        # Most lines agree with a record, of which nothing else applies.
        if verdict.record and not (logged.notes or verdict.mismatches or "source_ip" in verdict.not_compared):
            return []
        is_unknown = verdict.result is verification.Result.NOT_FOUND and not verdict.reason
        if has_invented_id(entry):
            return [Note.MALFORMED_ID]
        applies = {
            Note.UNDISCLOSED: verdict.result is verification.Result.MISMATCH and not verdict.record,
            Note.OTHER_ADDRESS: is_unknown and verdict.from_other_address,
            Note.OTHER_NAME: is_unknown and Note.OTHER_NAME in logged.notes,
            Note.NO_HOST: is_unknown and not verdict.from_other_address and not self._sites.names_site(entry),
            Note.UNSIGNED: is_unknown and not entry.request_uuid and settings.UCAP_HAS_UNSIGNED_CRAWLERS,
            Note.GAP: is_unknown and verdict.records_may_be_missing,
            Note.RECENT: is_unknown and at and abs(self._check.created_at - at) < _SHIPPING_DELAY,
            Note.ANY_ADDRESS: verdict.result is verification.Result.MATCHED
            and "source_ip" in verdict.not_compared,
            Note.REPEATED: Note.REPEATED in logged.notes,
        }
        reasons = [Note(verdict.reason)] if verdict.reason else []
        needs_time = Note.INCOMPLETE in reasons or verdict.result is verification.Result.WITHHELD
        if needs_time and entry.target and entry.local_time and not at:
            reasons = [Note.NO_ZONE]
        return reasons + [note for note, is_true in applies.items() if is_true]
