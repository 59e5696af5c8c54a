"""Checks the waiting batches of lines, and expires results.

Each batch is one short transaction, so a crash only repeats work.
"""

from collections import Counter
from datetime import UTC, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Count, F, Max, Min
from django.utils import timezone
from msgspec import structs

from apps.core.audit import Actor
from apps.logchecks import filtering, other_sites, probing
from apps.logchecks.classification import BatchClassifier
from apps.logchecks.models import WITH_RECORD, Batch, LogCheck, Note, Result
from apps.logchecks.new_lines import insert_lines
from apps.records import retention
from apps.tenants.access import SiteCaller
from ucap.logs.times import read_zone

# A check fails after this many tries at one batch, so that it does not delay other checks.
MAX_TRIES = 5


def check_waiting_batches(only: UUID | None = None) -> None:
    """Check every waiting batch, or only those of the check `only`.

    Organisations take turns, a batch at a time. Of one organisation's batches the lowest number goes first,
    so that a small log never waits behind a large one.
    """
    waiting = Batch.objects.filter(is_checked=False)
    if only:
        waiting = waiting.filter(log_check=only)
    # Whoever has had the most tries goes last, so a batch that keeps failing holds up nobody else.
    tenants = waiting.values("log_check__tenant").annotate(tried=Max("tries"), first=Min("pk"))
    while turns := list(tenants.order_by("tried", "first").values_list("log_check__tenant", flat=True)):
        for tenant_id in turns:
            own = waiting.filter(log_check__tenant=tenant_id).order_by("number", "pk")
            if batch := own.select_related("log_check").first():
                _try_batch(batch)


def expire_lines(check: LogCheck) -> None:
    """Mark as expired the lines whose records have passed their retention since the check ran."""
    cutoff = retention.get_record_cutoff()
    if check.oldest_record is None or check.oldest_record > cutoff:
        return
    with transaction.atomic():
        check.refresh_from_db(from_queryset=LogCheck.objects.select_for_update())
        expired = check.lines.filter(recorded_at__lte=cutoff)
        expired.filter(result=Result.MATCHED).update(request_uuid=None)
        expired.filter(notes__contains=Note.UNDISCLOSED).update(notes="")
        expired.filter(result__in=(*WITH_RECORD, Result.WITHHELD)).update(
            result=Result.EXPIRED, recorded_at=None, mismatches="", not_compared="", site=""
        )
        _recount(check)
        check.oldest_record = check.lines.aggregate(at=Min("recorded_at"))["at"]
        check.save()


def delete_expired_checks() -> None:
    for uuid in list(LogCheck.objects.filter(expires_at__lte=timezone.now()).values_list("pk", flat=True)):
        delete_check(uuid)


@transaction.atomic
def delete_check(uuid: UUID) -> None:
    """Delete a check with its lines and batches, if it still exists."""
    # The lock keeps a batch from adding lines between the steps of the cascade.
    if check := LogCheck.objects.select_for_update().filter(pk=uuid).first():
        check.delete()


def _try_batch(batch: Batch) -> None:
    """Check a batch or, if that has failed too often, mark its check as failed."""
    if batch.tries >= MAX_TRIES:
        _mark_failed(batch.log_check)
    else:
        Batch.objects.filter(pk=batch.pk).update(tries=F("tries") + 1)
        _check_batch(batch)


def _check_batch(batch: Batch) -> None:
    """Classify a batch's lines, store them, and update the check's totals."""
    tenant_id = batch.log_check.tenant_id
    caller = SiteCaller(Actor(batch.log_check.actor, tenant=tenant_id), tenant_id, tenant_id)
    classifier = BatchClassifier(caller, batch.log_check, _read_corrected(batch.log_check, batch))
    lines, claims = classifier.classify_lines(), classifier.get_claims_used()
    with transaction.atomic():
        check = LogCheck.objects.select_for_update().filter(pk=batch.log_check_id).first()
        # Meanwhile the check may have been deleted, or the batch checked by the upload's own request.
        # It may even have been corrected since, so that these lines are out of date.
        if not check or check.corrections != batch.log_check.corrections:
            return
        if not Batch.objects.filter(pk=batch.pk, is_checked=False).update(is_checked=True):
            return
        insert_lines(check.pk, lines)
        check.counts = Counter(check.counts) + Counter(line.result for line in lines)
        check.note_counts = Counter(check.note_counts) + Counter(
            note for line in lines for note in line.notes.split()
        )
        check.claims = claims | check.claims
        times = [at for at in (check.oldest_record, check.newest_record) if at]
        times += [line.recorded_at for line in lines if line.recorded_at]
        check.oldest_record, check.newest_record = min(times, default=None), max(times, default=None)
        if not check.batches.filter(is_checked=False).exists():
            _finish(caller, check)
        check.save()


def _finish(caller: SiteCaller, check: LogCheck) -> None:
    """Draw the conclusions that need all of a check's lines. The caller saves the check."""
    check.state = LogCheck.State.DONE
    if other_sites.mark_doubtful_lines(check):
        _recount(check)
    if check.is_mostly_unmatched:
        lines = (line for batch in check.batches.all() for line in _read_corrected(check, batch))
        check.suggests_cdn, check.suggested_shift = probing.find_fault(caller, check, lines)
    if not check.needs_batches:
        check.batches.all().delete()


def _read_corrected(check: LogCheck, batch: Batch) -> list[filtering.CrawlerLine]:
    """Return a batch's lines, with the corrections that the member has asked for."""
    lines = filtering.decode_batch(batch.content)
    shift, zone = timedelta(minutes=check.time_shift), read_zone(check.zone)
    for line in lines if check.is_corrected else ():
        at, local = line.entry.timestamp, line.entry.local_time
        if local and zone:
            at = local.replace(tzinfo=zone).astimezone(UTC)
        line.entry = structs.replace(
            line.entry,
            proxied=line.entry.proxied or check.ignores_addresses,
            timestamp=at and at + shift,
        )
    return lines


def _recount(check: LogCheck) -> None:
    """Set the check's totals from its stored lines."""
    check.counts = dict(check.lines.values_list("result").annotate(Count("pk")))
    check.note_counts = Counter()
    for notes, count in check.lines.values_list("notes").annotate(Count("pk")):
        check.note_counts.update(dict.fromkeys(notes.split(), count))


@transaction.atomic
def _mark_failed(check: LogCheck) -> None:
    LogCheck.objects.filter(pk=check.pk).update(state=LogCheck.State.FAILED)
    check.batches.all().delete()
