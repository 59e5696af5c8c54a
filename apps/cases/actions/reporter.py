"""What a reporter can write in an existing case: messages and appeals."""

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.cases import assignees, events, notifications, service_levels
from apps.cases.actions import merging
from apps.cases.actions.assignment import set_assignee
from apps.cases.actions.attachments import save_attachments
from apps.cases.actions.revisions import lock_own_case, save_public_revision
from apps.cases.attachments import NewFile
from apps.cases.limits import MAX_APPEALS
from apps.cases.models import Case, HistoryEntry, Turn
from apps.cases.states import APPEAL_MESSAGE, EVIDENCE_MESSAGE, ON_APPEAL, ON_EVIDENCE, Status
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict
from apps.tenants import quotas
from apps.tenants.access import SiteCaller
from apps.tenants.models import Permission


@transaction.atomic
def add_reporter_message(
    caller: SiteCaller, case: Case, message: str, files: Sequence[NewFile] = ()
) -> HistoryEntry:
    """Add an organisation's message to its case, and notify staff."""
    caller.require_permission(Permission.WRITE_REPORTS)
    case = lock_own_case(caller, case)
    quotas.MESSAGES.consume(caller, case.sites.values_list("site", flat=True))
    entry = save_reporter_message(caller.actor, case, message)
    save_attachments(case, files, entry)
    return entry


def save_reporter_message(actor: Actor, case: Case, message: str, *, by_mail: bool = False) -> HistoryEntry:
    """Add the reporter's message to a locked case, and notify staff. The caller checks permission."""
    entry = save_reporter_entry(actor, case, HistoryEntry.Kind.REPORTER_MESSAGE, message, by_mail=by_mail)
    audit.record(actor, Event.CASE_MESSAGE_ADDED, case.uuid, tenant=case.tenant_id)
    notifications.notify_case_workers(case.merged_into or case, "has a message from its reporter")
    return entry


def save_reporter_entry(
    actor: Actor, case: Case, event: HistoryEntry.Kind, message: str, *, by_mail: bool = False
) -> HistoryEntry:
    """Save what the reporter added to a locked case, and make it the staff's turn.

    A case that was closed for want of evidence reopens. Any other closed case stays closed, but appears in
    the queue's "Reporter replied" tab.
    """
    case.reporter_replied, case.turn = True, Turn.STAFF
    entry = save_public_revision(case, event, message, by_mail=by_mail)
    if case.status == Status.INSUFFICIENT_EVIDENCE:
        _reopen_for_evidence(actor, case)
    merging.show_in_main_case(case, entry)
    return entry


def _reopen_for_evidence(actor: Actor, case: Case) -> None:
    was = {"status": case.status}
    case.status, case.message = ON_EVIDENCE, EVIDENCE_MESSAGE
    service_levels.set_deadlines(case, timezone.now())
    save_public_revision(case, HistoryEntry.Kind.STATUS_CHANGED, case.message)
    audit.record(
        actor, Event.CASE_STATUS_CHANGED, case.uuid, tenant=case.tenant_id, status=case.status, was=was
    )
    merging.separate_if_diverged(case)
    notifications.notify_reporter(events.CaseChanged(case))


@transaction.atomic
def appeal_case(caller: SiteCaller, case: Case, message: str) -> Case:
    """Reopen a closed case and assign it, if possible, to someone who did not decide it."""
    caller.require_permission(Permission.WRITE_REPORTS)
    case = lock_own_case(caller, case)
    if not case.is_closed:
        raise Conflict(
            "This case is open, so there is no decision to appeal. Send a message instead.", code="not_closed"
        )
    if case.appeals >= MAX_APPEALS:
        raise Conflict(
            f"A case can be appealed {MAX_APPEALS} times. "
            f"To take it further, write to {settings.UCAP_CONTACT_EMAIL}.",
            code="no_more_appeals",
        )
    case.status, case.message = ON_APPEAL, APPEAL_MESSAGE
    case.appeals += 1
    case.under_appeal = case.reporter_replied = True
    case.turn = Turn.STAFF
    service_levels.set_deadlines(case, timezone.now())
    save_public_revision(case, HistoryEntry.Kind.APPEALED, message)
    audit.record(caller.actor, Event.CASE_APPEALED, case.uuid)
    merging.separate_if_diverged(case)
    set_assignee(case, assignees.find_appeal_reviewer(case))
    notifications.notify_reporter(events.CaseChanged(case))
    notifications.notify_case_workers(case, "was appealed")
    return case
