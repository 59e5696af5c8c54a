"""Each deadline brings one reminder as it nears, and one when it passes. A person gets theirs in one mail."""

from collections import defaultdict

from django.db import transaction
from django.utils import timezone

from apps.accounts.models import User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.cases import assignees
from apps.cases.models import Case
from apps.core.mail import outbox

CASES_PER_MAIL = 200


def send_due_reminders() -> None:
    while _send_some():
        pass


@transaction.atomic
def _send_some() -> bool:
    """The mail and the mark that it was sent commit together."""
    now = timezone.now()
    waiting = Case.objects.filter(remind_at__lte=now).only("type", "assignee", "respond_by", "due_at")
    cases = list(waiting.select_for_update(skip_locked=True).order_by("remind_at")[:CASES_PER_MAIL])
    if not cases:
        return False
    workers = {user.pk: user for user in assignees.list_case_workers()}
    leads = list(list_staff_with(StaffPermission.DECIDE))
    theirs: dict[User, list[Case]] = defaultdict(list)
    for case in cases:
        overdue = case.due_at <= now
        owners = [workers[case.assignee_id]] if case.assignee_id in workers else workers.values()
        for user in {*owners, *(leads if overdue else ())}:
            theirs[user].append(case)
        case.remind_at = None if overdue else case.due_at
    Case.objects.bulk_update(cases, ["remind_at"])
    for user, listed in theirs.items():
        overdue_cases = [case for case in listed if case.due_at <= now]
        due_soon = [case for case in listed if case.due_at > now]
        outbox.send(user.email, "staff_reminder", overdue=overdue_cases, due_soon=due_soon)
    return True
