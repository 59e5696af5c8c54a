"""What an account is tied to in the apps above this one, which answer these signals."""

from django.dispatch import Signal

# With `user`. A receiver returns why the mailbox may have changed hands, or "".
mailbox_questioned = Signal()
# With `actor` and `user`, in the deletion's transaction. A receiver may refuse by raising a Problem.
account_closing = Signal()
# With `actor`, `user` and the `former` address, in the change's transaction.
address_changed = Signal()
