"""Whether reading an account's mailbox is enough to get into it."""

from datetime import timedelta

from django.utils import timezone

from apps.accounts import signals
from apps.accounts.models import User

# Whoever gets in first sets up the second factor, so an unused staff account must not wait for ever.
STAFF_GRACE = timedelta(days=7)


def doubt_about(user: User) -> str:
    since = user.factor_needed_since
    if user.staff_role and since and timezone.now() > since + STAFF_GRACE and not user.has_second_factor:
        return f"they are staff, and have had no second factor for over {STAFF_GRACE.days} days"
    return next(filter(None, (doubt for _, doubt in signals.mailbox_questioned.send(User, user=user))), "")


def recovery_is_allowed(user: User) -> bool:
    return bool(user.recovery_allowed_until and timezone.now() < user.recovery_allowed_until)


def proof_is_waived(user: User) -> bool:
    return bool(user.mailbox_waived_until and timezone.now() < user.mailbox_waived_until)


def may_recover(user: User) -> bool:
    """They must still give any second factor."""
    return user.has_second_factor or recovery_is_allowed(user) or not doubt_about(user)
