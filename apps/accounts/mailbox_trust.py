"""Decides whether access to an account's mailbox is enough to recover the account."""

from datetime import timedelta

from django.utils import timezone

from apps.accounts import hooks
from apps.accounts.models import User

# Whoever signs in first sets up the second factor, so an unused staff account is only recoverable this long.
STAFF_GRACE_PERIOD = timedelta(days=7)


def find_distrust_reason(user: User) -> str:
    """Return why the mailbox alone must not open the account, or "" if it may."""
    since = user.factor_needed_since
    if (
        user.staff_role
        and since
        and timezone.now() > since + STAFF_GRACE_PERIOD
        and not user.has_second_factor
    ):
        return f"they are staff, and have had no second factor for over {STAFF_GRACE_PERIOD.days} days"
    return hooks.describe_mailbox_risk(user)


def is_recovery_allowed_by_staff(user: User) -> bool:
    return bool(user.recovery_allowed_until and timezone.now() < user.recovery_allowed_until)


def is_proof_waived(user: User) -> bool:
    """Return whether staff currently allow a change to the account without a mailed code."""
    return bool(user.mailbox_waived_until and timezone.now() < user.mailbox_waived_until)


def can_recover_by_email(user: User) -> bool:
    """Return whether a mailed link may set the password. The user must still enter any second factor."""
    return user.has_second_factor or is_recovery_allowed_by_staff(user) or not find_distrust_reason(user)
