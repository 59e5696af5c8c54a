"""Mails staff one reminder when a case's deadline is near, and one when it has passed."""

from collections import defaultdict

from django.db import transaction
from django.utils import timezone

from apps.accounts.events import StaffEventType
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.cases import assignees
from apps.cases.models import Case
from apps.cases.signals import announce_case
from apps.core.mail import outbox

CASES_PER_MAIL = 200


def send_due_reminders() -> None:
    """Send every reminder that is due, grouping each person's cases into one mail."""
    while _send_batch():
        pass


@transaction.atomic
def _send_batch() -> bool:
    """Send one batch of reminders, and return whether there were any.

    The mail is queued in the transaction that advances `remind_at`, so it is sent exactly once.
    """
    now = timezone.now()
    due = Case.objects.filter(remind_at__lte=now).only("type", "assignee", "respond_by", "due_at")
    cases = list(due.select_for_update(skip_locked=True).order_by("remind_at")[:CASES_PER_MAIL])
    if not cases:
        return False
    workers = {user.pk: user for user in assignees.list_case_workers()}
    leads = list(list_staff_with(StaffPermission.DECIDE))
    cases_by_user: dict[User, list[Case]] = defaultdict(list)
    for case in cases:
        overdue = case.due_at <= now
        responsible = [workers[case.assignee_id]] if case.assignee_id in workers else workers.values()
        for user in {*responsible, *(leads if overdue else ())}:
            cases_by_user[user].append(case)
        if overdue:
            deadline = "first response" if case.due_at == case.respond_by else "resolution"
            announce_case(StaffEventType.DEADLINE_MISSED, case, deadline=deadline)
        case.remind_at = None if overdue else case.due_at
    Case.objects.bulk_update(cases, ["remind_at"])
    for user, listed in cases_by_user.items():
        overdue_cases = [case for case in listed if case.due_at <= now]
        due_soon = [case for case in listed if case.due_at > now]
        outbox.send(user.email, "staff_reminder", overdue=overdue_cases, due_soon=due_soon)
    return True
