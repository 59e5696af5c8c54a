"""A log check, its batches that wait to be checked, and its checked lines."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.core.database.encryption import EncryptedField
from apps.tenants.models import Tenant


class Result(models.TextChoices):
    """What the check found for one line. `wording` has the labels that owners see."""

    RECOGNISED = "recognised"
    MATCHED = "matched"
    DIFFERENT = "different"
    NOT_RECOGNISED = "not_recognised"
    WITHHELD = "withheld"
    EXPIRED = "expired"
    UNCHECKED = "unchecked"


WITH_RECORD = (Result.RECOGNISED, Result.MATCHED, Result.DIFFERENT)
SENT_BY_OPERATOR = (Result.RECOGNISED, Result.MATCHED, Result.WITHHELD)
CONFIRMED = (Result.RECOGNISED, Result.MATCHED)
SUSPICIOUS = (Result.DIFFERENT, Result.NOT_RECOGNISED)
UNMATCHED = (*SUSPICIOUS, Result.UNCHECKED)
# These results tell something of a record that is still kept.
READ_RECORD = (*WITH_RECORD, Result.WITHHELD)
# In `LogCheck.claims`, a domain with this ending stands for the hosts of the lines with those results.
HOSTS_IN_LINES = "*"


class Note(models.TextChoices):
    """A remark that explains a line's result."""

    REPEATED = "repeated", "An earlier line has this id too. Someone copied it, or a proxy tried again."
    GAP = "gap", "Our records may be missing for this time, so it could still be real."
    RECENT = "recent", "It is under two minutes old, so its record may not have reached us yet."
    OTHER_NAME = "other_name", "Its User-Agent has another name, so it may be another company's crawler."
    OTHER_ADDRESS = (
        "other_address",
        "The crawler asked for this path at about this time, but from another address.",
    )
    TOO_OLD = "too_old", "It is older than the records that we keep."
    NOT_YOURS = "not_yours", "This is not one of your sites, or its proof is missing."
    OTHER_PERIOD = "other_period", "It is from a time for which we cannot answer you about this site."
    TOO_MANY_MISSES = (
        "too_many_misses",
        "Too many lines from before you proved this site had no match today. We can check more tomorrow.",
    )
    UNDISCLOSED = (
        "undisclosed",
        "The id is real, but its request was different. That was before your proof, so we cannot say how.",
    )
    MALFORMED_ID = (
        "malformed_id",
        "Its request id is not of the kind that the crawler sends, so someone made it up.",
    )
    NO_HOST = "no_host", "The line does not name its site, so we compared it with those that you have proved."
    OTHER_SITE = (
        "other_site",
        "It came from the crawler's address, so it is probably for a site that you have not proved.",
    )
    SITE_UNKNOWN = "site_unknown", "It has no match in your proved sites, but may be for another site."
    ANY_ADDRESS = "any_address", "Its address was not compared."
    NO_ZONE = "no_zone", "Its time names no zone."
    UNSIGNED = "unsigned", "It could be from one of our crawlers that keep no records yet."
    # Only checks that version 0.1 stored have this one.
    BEFORE_PROOF = "before_proof", "It has no request id, and is from before you proved the site was yours."
    INCOMPLETE = "incomplete", "It has no request id, so we need its time and its path."


# No other address or time would give these lines a match as they stand.
PAST_CORRECTING = (Note.NOT_YOURS, Note.INCOMPLETE, Note.NO_ZONE, Note.TOO_OLD, Note.MALFORMED_ID)


class LogCheck(models.Model):
    """One uploaded or pasted log, with the totals of its results."""

    class State(models.TextChoices):
        CHECKING = "checking"
        DONE = "done"
        FAILED = "failed"

    uuid = models.UUIDField(primary_key=True, default=uuid4)
    tenant = models.ForeignKey(Tenant, models.CASCADE)
    actor = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(db_index=True)
    state = models.CharField(max_length=10, choices=State, default=State.CHECKING)

    file_name = models.TextField(blank=True)
    # The site that the member says the log is from. It applies to lines that name no host.
    site = models.TextField(blank=True)
    lines_read = models.BigIntegerField()
    kept = models.IntegerField()
    is_cut_short = models.BooleanField()
    # Where it was cut short, if the log has several files.
    last_place = models.TextField(blank=True)
    unread_files = models.IntegerField(default=0)
    # The first few of them, each as its name and the reason.
    unread_file_notes = models.JSONField(default=list)
    of_other_operators = models.IntegerField()
    unreadable = models.IntegerField()
    # Line numbers and reasons only. A line's text may be about any visitor, so it is not stored.
    unreadable_lines = models.JSONField()
    untimed = models.IntegerField()
    untimed_example = models.TextField(blank=True)

    counts = models.JSONField(default=dict)
    note_counts = models.JSONField(default=dict)
    # The claim under which each site's records were read. If one has ended, no line is shown.
    claims = models.JSONField(default=dict)
    # The period of the lines' records. The oldest will expire first.
    oldest_record = models.DateTimeField(null=True)
    newest_record = models.DateTimeField(null=True)

    # What the member has corrected since the upload. The shift is the minutes added to each time.
    ignores_addresses = models.BooleanField(default=False)
    time_shift = models.SmallIntegerField(default=0)
    # For times that name no zone, as the member typed it.
    zone = models.TextField(blank=True)
    has_only_own_sites = models.BooleanField(default=False)
    # The further correction that made a few unmatched lines match, if one did.
    suggests_cdn = models.BooleanField(default=False)
    suggested_shift = models.SmallIntegerField(default=0)
    # For each report made from the result: its case, its number of lines and, for an impostor, the origin.
    reports = models.JSONField(default=list)

    @property
    def title(self) -> str:
        return self.file_name or "Pasted text"

    @property
    def checked(self) -> int:
        """Return how many lines have a result so far."""
        return sum(self.counts.values())

    @property
    def is_corrected(self) -> bool:
        return any(self.corrections.values())

    @property
    def corrections(self) -> dict[str, object]:
        names = ("ignores_addresses", "time_shift", "zone", "has_only_own_sites")
        return {name: getattr(self, name) for name in names}

    @property
    def is_mostly_unmatched(self) -> bool:
        """Return whether so few lines matched that the log itself may be at fault."""
        hopeless = sum(self.note_counts.get(note, 0) for note in PAST_CORRECTING)
        return self.count_results(UNMATCHED) - hopeless > self.count_results(CONFIRMED)

    @property
    def site_keys(self) -> set[str]:
        """Return the keys of the sites, or of their domains, whose records the check read."""
        return {key.removesuffix(HOSTS_IN_LINES) for key in self.claims}

    @property
    def needs_batches(self) -> bool:
        """Return whether the result offers a correction, for which its lines are checked again."""
        has_question = Note.SITE_UNKNOWN in self.note_counts or Note.NO_ZONE in self.note_counts
        return self.is_corrected or self.is_mostly_unmatched or has_question

    def count_reported(self, *, as_impostor: bool) -> int:
        """Return how many lines have been reported as an impostor's, or else as the crawler's."""
        # A later report of the same kind and origin holds the same lines.
        latest = {report["origin"]: report["lines"] for report in self.reports}
        return sum(lines for origin, lines in latest.items() if bool(origin) == as_impostor)

    def count_results(self, results: tuple[Result, ...]) -> int:
        """Return how many lines have one of these results."""
        return sum(self.counts.get(result, 0) for result in results)


class Batch(models.Model):
    """Lines as they were read. This is the only place where their query values are stored.

    A checked batch is deleted when its check ends, unless `LogCheck.needs_batches`.
    """

    log_check = models.ForeignKey(LogCheck, models.CASCADE, related_name="batches")
    number = models.IntegerField()
    content = EncryptedField()
    tries = models.IntegerField(default=0)
    is_checked = models.BooleanField(default=False)


class Line(models.Model):
    """One checked line.

    It stores what the log said. Its record is fetched when the line is shown, under the access rules of that
    moment. Version 0.1 left the target and address blank where the record had the same.
    """

    log_check = models.ForeignKey(LogCheck, models.CASCADE, related_name="lines", db_index=False)
    position = models.IntegerField()
    # The file or archive member that `number` counts in. Empty if the log is just one file.
    file = models.TextField(blank=True)
    number = models.BigIntegerField()
    # As logged or, for a line that was matched without one, the record's unless that is withheld.
    request_uuid = models.UUIDField(null=True)
    method = models.TextField(blank=True)
    host = models.TextField(blank=True)
    target = models.TextField(blank=True)
    source_ip = models.TextField(blank=True)
    timestamp = models.DateTimeField(null=True)
    status = models.SmallIntegerField(null=True)
    site = models.TextField(blank=True)

    result = models.CharField(max_length=20, choices=Result)
    # Each of these is a space-separated list.
    mismatches = models.TextField(blank=True)
    not_compared = models.TextField(blank=True)
    notes = models.TextField(blank=True)
    # The record's time, for expiry. It is never shown, since the record may be withheld.
    recorded_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["log_check", "position"], name="one_line_a_position")]
        indexes = [
            models.Index(fields=["log_check", "result", "position"], name="line_by_result"),
            models.Index(fields=["log_check", "request_uuid"], name="line_by_request"),
        ]
