"""Complaints: cases from people who have not proved that they own the site.

What a complainant is told is the same whatever ids or site they give, so it discloses nothing.
"""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db import transaction

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import notifications
from apps.cases.actions.attachments import save_attachments
from apps.cases.actions.reporter import save_reporter_message
from apps.cases.actions.reports import get_hours_to_respond, save_new_case, validate_period
from apps.cases.actions.revisions import lock_case
from apps.cases.actions.staff import add_private_note
from apps.cases.attachments import NewFile
from apps.cases.models import Case, HistoryEntry
from apps.core.audit import Actor
from apps.core.callers import Caller
from apps.core.problems import NotFound, RateLimited
from apps.core.quotas import Quota
from apps.records import retention, store
from apps.records.disclosure import Access
from apps.records.models import Record

# There is no quota per site: it would reveal other people's complaints, and let one person block them.
COMPLAINTS_FROM_ONE_ADDRESS = Quota("complaints from each address", 10)
COMPLAINTS_IN_ALL = Quota("complaints", 2000)
COMPLAINANT_MESSAGES = Quota("messages in a complaint", 30)


@transaction.atomic
def open_complaint(
    caller: Caller, *, request_uuids: Sequence[UUID], attachments: Sequence[NewFile] = (), **fields: Any
) -> Case:
    """Open a case from the public form. `fields` are those of `Case`."""
    COMPLAINTS_FROM_ONE_ADDRESS.consume(caller.rate_limit_key)
    COMPLAINTS_IN_ALL.consume("everyone")
    case = Case(**fields)
    save_attachments(case, attachments, save_complaint(caller.actor, case, request_uuids))
    send_receipt(case)
    return case


@transaction.atomic
def open_case_on_behalf(
    staff: StaffCaller,
    *,
    request_uuids: Sequence[UUID],
    attachments: Sequence[NewFile] = (),
    mail_receipt: bool,
    **fields: Any,
) -> Case:
    """Open a complaint for someone who reached staff in another way. `fields` are those of `Case`."""
    staff.require_permission(StaffPermission.WORK_CASES)
    case = Case(**fields)
    save_attachments(case, attachments, save_complaint(staff.actor, case, request_uuids))
    add_private_note(staff, case, "Opened this case on the reporter's behalf.")
    if mail_receipt and case.complainant:
        send_receipt(case)
    return case


def save_complaint(
    actor: Actor, case: Case, request_uuids: Sequence[UUID], *, by_mail: bool = False
) -> HistoryEntry:
    """Save a new complaint with copies, for staff, of the records that it cites. It checks no quota."""
    validate_period(case.since, case.until)
    oldest = retention.get_record_cutoff()
    records = {
        trace.request_uuid: trace
        for trace in store.list_traces_by_id(set(request_uuids))
        if isinstance(trace, Record) and trace.timestamp > oldest
    }
    cited = [(record, Access.WITHHELD) for record in records.values()]
    return save_new_case(actor, case, request_uuids, cited, by_mail=by_mail)


def send_receipt(case: Case) -> None:
    notifications.send_receipt(case, get_hours_to_respond(case))


@transaction.atomic
def add_complainant_message(
    caller: Caller, case: Case, message: str, attachments: Sequence[NewFile] = ()
) -> HistoryEntry:
    """Add a message to a complaint that `access.get_complaint` returned."""
    case = lock_case(case)
    if not case.complainant:
        raise NotFound
    if COMPLAINANT_MESSAGES.increment(case.uuid):
        raise RateLimited(
            "This complaint has had all the messages that it can take today. Send this one tomorrow.",
            code="quota_exceeded",
            retry_after=3600,
        )
    entry = save_reporter_message(caller.actor, case, message)
    save_attachments(case, attachments, entry)
    return entry
