"""Mail to staff, and to users about their own accounts."""

from typing import Any

from apps.accounts.models import User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core.mail import outbox
from apps.core.quotas import Quota

# Counted per template, so that a flood of reports cannot hold back the mail about a breach.
STAFF_MAILS = Quota("staff mails", 50)


def notify_staff(permission: StaffPermission, template: str, **context: Any) -> None:
    """Mail everyone who has a permission. Each has a daily quota per template and `queue` in the context."""
    for user in list_staff_with(permission).order_by("pk"):
        over_quota_by = STAFF_MAILS.increment(f"{template} {context.get('queue')} {user.uuid}")
        outbox.send_within_quota(over_quota_by, user.email, template, **context)


def notify_user(user: User, template: str, **context: Any) -> None:
    """Mail a user about their own account. No quota applies, so that an intruder cannot use it up."""
    outbox.send(user.email, template, user=user, **context)
