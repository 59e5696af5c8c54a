"""A log check, its batches that wait to be checked, and its checked lines."""

from uuid import uuid4

from django.db import models
from django.utils import timezone

from apps.core.database.encryption import EncryptedField
from apps.tenants.models import Tenant


class Result(models.TextChoices):
    """What the check found for one line."""

    RECOGNISED = "recognised"
    MATCHED = "matched", "Probably ours"
    DIFFERENT = "different", "Recognised but different"
    NOT_RECOGNISED = "not_recognised", "Not recognised"
    WITHHELD = "withheld"
    EXPIRED = "expired"
    UNCHECKED = "unchecked", "Not checked"


WITH_RECORD = (Result.RECOGNISED, Result.MATCHED, Result.DIFFERENT)
SENT_BY_OPERATOR = (Result.RECOGNISED, Result.MATCHED, Result.WITHHELD)
SUSPICIOUS = (Result.DIFFERENT, Result.NOT_RECOGNISED)


class Note(models.TextChoices):
    """A remark that explains a line's result."""

    REPEATED = "repeated", "An earlier line has this id too. Someone copied it, or a proxy tried again."
    GAP = "gap", "Our records may be missing for this time, so it could still be ours."
    RECENT = "recent", "It is so recent that our record may not have arrived. Check again in a few minutes."
    OTHER_NAME = "other_name", "Its User-Agent is not ours, so it may be another company's crawler."
    OTHER_ADDRESS = "other_address", "We did ask for this path at about this time, but from another address."
    TOO_OLD = "too_old", "It is older than the records that we keep."
    NOT_YOURS = "not_yours", "This is not one of your sites, or its proof is missing."
    OTHER_PERIOD = "other_period", "It is from a time for which we cannot answer you about this site."
    TOO_MANY_MISSES = (
        "too_many_misses",
        "Too many lines from before you proved this site were not ours today. Check it again tomorrow.",
    )
    UNDISCLOSED = (
        "undisclosed",
        "We used this id, but for another request. It is from before your proof, so we cannot say more.",
    )
    MALFORMED_ID = "malformed_id", "Its request id is not of the kind that we send, so someone made it up."
    NO_HOST = "no_host", "The line does not name its site, so we compared it with those that you have proved."
    OTHER_SITE = (
        "other_site",
        "It came from our crawler's address, so it is probably for a site that you have not proved.",
    )
    WWW_UNPROVED = (
        "www_unproved",
        "It may be for your site's other name, with or without www. Prove that too, or check the log again "
        "and choose its site.",
    )
    # Only checks that version 0.1 stored have this one.
    BEFORE_PROOF = "before_proof", "It has no request id, and is from before you proved the site was yours."
    INCOMPLETE = "incomplete", "It has no request id, so we need its time and its path."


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
    # The time of the record that will expire first.
    oldest_record = models.DateTimeField(null=True)

    @property
    def title(self) -> str:
        return self.file_name or "Pasted text"

    @property
    def checked(self) -> int:
        """Return how many lines have a result so far."""
        return sum(self.counts.values())

    def count_results(self, results: tuple[Result, ...]) -> int:
        """Return how many lines have one of these results."""
        return sum(self.counts.get(result, 0) for result in results)


class Batch(models.Model):
    """Lines that wait to be checked. This is the only place where their query values are stored."""

    log_check = models.ForeignKey(LogCheck, models.CASCADE, related_name="batches")
    number = models.IntegerField()
    content = EncryptedField()
    tries = models.IntegerField(default=0)


class Line(models.Model):
    """One checked line.

    It stores what the log said. Its record is fetched when the line is shown, under the access rules of that
    moment. Version 0.1 left the target and address blank where the record had the same.
    """

    log_check = models.ForeignKey(LogCheck, models.CASCADE, related_name="lines", db_index=False)
    position = models.IntegerField()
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
