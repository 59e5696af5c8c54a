"""What an account is tied to in the apps above this one, which answer these signals."""

from django.dispatch import Signal
from django.utils import timezone

from apps.accounts.models import User

# With `user`. A receiver returns why the mailbox may have changed hands, or "".
mailbox_questioned = Signal()
# With `actor` and `user`, in the deletion's transaction. A receiver may refuse by raising a Problem.
account_closing = Signal()
# With `actor`, `user` and the `former` address, in the change's transaction.
address_changed = Signal()


def doubt_about(user: User) -> str:
    return next(filter(None, (doubt for _, doubt in mailbox_questioned.send(User, user=user))), "")


def recovery_is_allowed(user: User) -> bool:
    return bool(user.recovery_allowed_until and timezone.now() < user.recovery_allowed_until)


def mailbox_may_recover(user: User) -> bool:
    """Whether whoever reads the mailbox may come in. They must still give any second factor."""
    return user.has_second_factor or recovery_is_allowed(user) or not doubt_about(user)
