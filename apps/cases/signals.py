"""Announces news of cases to the staff's webhooks."""

from typing import Any

from apps.accounts.events import StaffEventType, announce_to_staff
from apps.cases.models import Case, HistoryEntry
from apps.core.http.urls import absolute_url

_TYPE_BY_ENTRY: dict[str, StaffEventType] = {
    HistoryEntry.Kind.OPENED: StaffEventType.CASE_OPENED,
    HistoryEntry.Kind.REPORTER_MESSAGE: StaffEventType.REPORTER_REPLIED,
    HistoryEntry.Kind.REQUESTS_ADDED: StaffEventType.REPORTER_REPLIED,
    HistoryEntry.Kind.APPEALED: StaffEventType.CASE_APPEALED,
}


def announce_entry(instance: HistoryEntry, created: bool, **kwargs: Any) -> None:
    """Announce what a reporter has added to a case, whether by page, API or mail."""
    if created and (type := _TYPE_BY_ENTRY.get(instance.event)):
        is_complaint = type == StaffEventType.CASE_OPENED and instance.case.unverified
        announce_case(StaffEventType.COMPLAINT_OPENED if is_complaint else type, instance.case)


def announce_case(type: StaffEventType, case: Case, **facts: str) -> None:
    url = absolute_url("staff:case", case.uuid)
    announce_to_staff(type, case.uuid, url, reference=case.reference, category=case.type, **facts)
