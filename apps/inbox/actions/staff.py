"""What staff do with a mail that is in no case."""

from collections.abc import Collection
from dataclasses import replace
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.actions import add_private_note
from apps.cases.actions.revisions import lock_case
from apps.cases.models import Case
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Invalid, require_found
from apps.inbox import reporters
from apps.inbox.actions import filing
from apps.inbox.actions.receiving import is_own_address
from apps.inbox.contents import read_contents
from apps.inbox.models import Reason, ReceivedMail, State
from apps.inbox.parsing import ParsedMail, parse_mail


@transaction.atomic
def open_case_from_mail(staff: StaffCaller, received: ReceivedMail, complainant: str, text: str) -> Case:
    """Open an unverified case with the mail's files, and with `text` as its message. No receipt is sent."""
    received, mail = _lock_unfiled(staff, received)
    if is_own_address(complainant):
        raise Invalid({"/complainant": "This is our own address. Enter theirs, or leave it empty."})
    contents = read_contents(replace(mail, text=text), is_reply=False)
    case = filing.open_case(staff.actor, received, replace(contents, text=text), complainant)
    audit.record(staff.actor, Event.MAIL_FILED, received.uuid, case=str(case.uuid))
    return case


@transaction.atomic
def add_mail_to_case(staff: StaffCaller, received: ReceivedMail, case: Case) -> bool:
    """Add the mail to a case, and return whether that was as its reporter's message.

    Anyone else's mail becomes a private note, so that the reporter never reads it.
    """
    received, mail = _lock_unfiled(staff, received)
    case, contents = lock_case(case), read_contents(mail, is_reply=True)
    from_reporter = reporters.is_reporter(case, mail.sender)
    if from_reporter:
        filing.add_reply(staff.actor, received, contents, case)
    else:
        note = add_private_note(staff, case, contents.text or "(No text.)")
        filing.link_to_case(received, contents, case, note)
    audit.record(staff.actor, Event.MAIL_FILED, received.uuid, case=str(case.uuid))
    return from_reporter


@transaction.atomic
def discard_mail(staff: StaffCaller, uuids: Collection[UUID]) -> int:
    """Set aside those of these mails that are still waiting, and return their number."""
    staff.require_permission(StaffPermission.WORK_CASES)
    waiting = ReceivedMail.objects.filter(pk__in=uuids, state=State.WAITING)
    keys = list(waiting.select_for_update().order_by("pk").values_list("pk", flat=True))
    waiting.update(state=State.SET_ASIDE, reason=Reason.DISCARDED, set_aside_at=timezone.now())
    for key in keys:
        audit.record(staff.actor, Event.MAIL_DISCARDED, key)
    return len(keys)


def _lock_unfiled(staff: StaffCaller, received: ReceivedMail) -> tuple[ReceivedMail, ParsedMail]:
    staff.require_permission(StaffPermission.WORK_CASES)
    rows = ReceivedMail.objects.filter(pk=received.pk)
    received = require_found(rows.select_for_update().first())
    if received.state == State.IN_CASE:
        raise Conflict("This mail is already in a case, so nothing was done.", code="already_filed")
    return received, parse_mail(require_found(rows.values_list("original", flat=True).get()))
