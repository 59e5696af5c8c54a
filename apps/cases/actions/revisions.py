"""Saving a change to a case. Every change is made under the case's lock, as one numbered revision."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from apps.accounts.models import User
from apps.cases import search
from apps.cases.models import Activity, Case, HistoryEntry
from apps.core.database import locks
from apps.core.problems import Conflict, NotFound, require_found
from apps.tenants.access import SiteCaller


class StaleRevision(Conflict):
    code = "stale"
    detail = (
        "The case changed while you were working, so nothing was done. Read what changed, then try again."
    )


def lock_for_many_cases() -> None:
    """Wait for any other transaction that changes several cases. Call this before locking the first.

    Two of them could lock cases, or their reporters' mail quotas, in opposite orders, and deadlock.
    """
    locks.lock_until_commit("bulk-cases")


def lock_case(case: Case, seen: int | None = None) -> Case:
    """Lock the case's row and return it freshly read.

    `seen` is the revision that the writer last read. Raise StaleRevision if the case has changed since.
    """
    if Case.objects.filter(Q(merged_into=case.pk) | Q(pk=case.pk, merged_into__isnull=False)).exists():
        lock_for_many_cases()
    case = require_found(Case.objects.select_for_update().filter(pk=case.pk).first())
    if seen is not None and seen != case.revision:
        raise StaleRevision
    return case


def lock_own_case(caller: SiteCaller, case: Case) -> Case:
    """Lock the case for a write by its reporter, or raise NotFound if it is no longer the caller's.

    Erasing a deleted organisation moves its cases to another tenant, perhaps while this call was running.
    """
    case = lock_case(case)
    if case.tenant_id != caller.tenant_id:
        raise NotFound
    return case


def save_revision(case: Case, kind: Activity.Kind, staff: User | None, **links: Any) -> None:
    """Save a locked case as its next revision, with an `Activity` row that has `links` as its fields."""
    case.revision += 1
    case.last_activity_at = now = timezone.now()
    case.save()
    case.activity.create(revision=case.revision, kind=kind, staff=staff, created_at=now, **links)
    if links.get("entry") or links.get("note"):
        search.index_case(case)


def save_public_revision(
    case: Case, event: HistoryEntry.Kind, message: str, staff: User | None = None, *, by_mail: bool = False
) -> HistoryEntry:
    """Save a revision of a locked case, with a history entry that the reporter can read."""
    # History is ordered by time, and the last entry may come from a node whose clock is ahead.
    if event != HistoryEntry.Kind.OPENED:
        case.updated_at = max(timezone.now(), case.updated_at + timedelta(microseconds=1))
    entry = case.history.create(
        event=event, status=case.status, message=message, by_mail=by_mail, created_at=case.updated_at
    )
    save_revision(case, Activity.Kind.PUBLIC, staff, entry=entry)
    return entry
