"""Sends the mail about a case to its reporter and to staff."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from apps.accounts.models import User
from apps.accounts.notices import STAFF_MAILS, notify_staff
from apps.accounts.roles import StaffPermission
from apps.cases.anonymity import identify_reporter
from apps.cases.assignees import can_work_cases
from apps.cases.correspondence import get_complaint_url, get_reporter_mail_context
from apps.cases.events import CaseEvent
from apps.cases.models import Case
from apps.core.mail import outbox
from apps.core.mail.addresses import fold_mailbox
from apps.core.quotas import Quota
from apps.tenants import notices

# Anyone can type anyone's address into the complaint form.
COMPLAINT_RECEIPTS = Quota("receipts to a complainant", 2)
COMPLAINT_ANSWERS = Quota("answers to a complainant", 20)

_mailed_reporters: ContextVar[set[str] | None] = ContextVar("mailed_reporters", default=None)


@contextmanager
def mail_each_reporter_once(already_mailed: Iterable[Case] = ()) -> Iterator[None]:
    """Within the block, mail a reporter about only the first of their cases. Webhooks still hear of each.

    Use it where many cases get the same words. The reporters of `already_mailed` get no mail at all.
    """
    if _mailed_reporters.get() is not None:
        yield
        return
    token = _mailed_reporters.set(set(map(identify_reporter, already_mailed)))
    try:
        yield
    finally:
        _mailed_reporters.reset(token)


def can_notify_reporter(case: Case) -> bool:
    """Return whether the reporter has an address and, if an organisation, still owns the sites."""
    if case.tenant_id is None:
        return bool(case.complainant)
    return notices.owns_all_sites(case.tenant_id, [row.site for row in case.sites.all()])


def notify_reporter(event: CaseEvent) -> None:
    """Send an event to the organisation that filed the case, or mail an anonymous complainant."""
    case = event.case
    if not can_notify_reporter(case):
        return
    if (mailed := _mailed_reporters.get()) is not None:
        if identify_reporter(case) in mailed:
            if case.tenant:
                notices.notify_webhooks(case.tenant, event)
            return
        mailed.add(identify_reporter(case))
    if case.tenant:
        notices.notify(case.tenant, event)
    else:
        over_limit_by = COMPLAINT_ANSWERS.increment(fold_mailbox(case.complainant))
        outbox.send_within_quota(
            over_limit_by, case.complainant, "complaint_answered", case=case, **_get_complaint_context(case)
        )


def send_receipt(case: Case, hours: int) -> None:
    """Mail a complainant the reference and link. Their text is left out, as the address is unproved."""
    if not COMPLAINT_RECEIPTS.increment(fold_mailbox(case.complainant)):
        outbox.send(
            case.complainant,
            "complaint_received",
            reference=case.reference,
            hours=hours,
            **_get_complaint_context(case),
        )


def _get_complaint_context(case: Case) -> dict[str, Any]:
    return get_reporter_mail_context(case) | {"link": get_complaint_url(case)}


def notify_case_workers(case: Case, news: str) -> None:
    """Mail the case's assignee or, if it has none, everyone who works on cases."""
    # No reply address: staff's words must never enter a case as the reporter's.
    context = {"case": case, "news": news, "headers": outbox.make_thread_headers(case.uuid)}
    if case.assignee and can_work_cases(case.assignee):
        notify_staff_member(case.assignee, "staff_case", **context)
    else:
        # Counted apart, so that strangers' complaints cannot use up the mails about owners' reports.
        queue = "complaints" if case.unverified else "cases"
        notify_staff(StaffPermission.WORK_CASES, "staff_case", queue=queue, **context)


def notify_staff_member(user: User, template: str, **context: Any) -> None:
    """Mail one member of staff, within their quota for that kind of mail."""
    over_limit_by = STAFF_MAILS.increment(f"{template} own {user.uuid}")
    outbox.send_within_quota(over_limit_by, user.email, template, **context)
