"""Periodic erasure of deleted organisations and expired data."""

from django.db import transaction

from apps.cases import search
from apps.cases.actions.revisions import lock_case
from apps.cases.models import Case
from apps.core.jobs.scheduling import periodic
from apps.privacy import erasure, retention
from apps.privacy.models import Deletion


def finish_deletions() -> None:
    """Erase every deleted organisation completely, for `ucap-portal sweep`."""
    while Deletion.objects.exists():
        continue_deletions()


@periodic(seconds=5, on_sweep=finish_deletions)
def continue_deletions() -> None:
    erasure.continue_deletions()


@periodic(seconds=300)
def apply_retention() -> None:
    retention.delete_expired_data()
    _index_cases_without_words()


def _index_cases_without_words() -> None:
    """Index the cases whose search index a migration has deleted."""
    for case in Case.objects.filter(index=None).only("pk"):
        with transaction.atomic():
            search.index_case(lock_case(case))
