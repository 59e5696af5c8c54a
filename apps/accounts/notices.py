from typing import Any

from django.conf import settings

from apps.accounts.models import User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core.mail import outbox
from apps.core.quotas import Quota

# For each kind of news, so that a storm of reports cannot crowd out a breach.
STAFF_MAILS = Quota("staff mails", 50)


def notify_staff(permission: StaffPermission, template: str, **context: Any) -> None:
    for user in list_staff_with(permission).order_by("pk"):
        excess = STAFF_MAILS.increment(f"{template} {context.get('desk')} {user.uuid}")
        outbox.send_within_quota(excess, user.email, template, portal=settings.UCAP_BASE_URL, **context)


def notify_user(user: User, template: str, **context: Any) -> None:
    """News of the person's own account. It has no quota, so that an intruder cannot silence it."""
    outbox.send(user.email, template, user=user, **context)
