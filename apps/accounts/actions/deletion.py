"""Deleting one's own account."""

from django.db import transaction

from apps.accounts import hooks, notices
from apps.accounts.actions import staff, users
from apps.accounts.authentication import UserCaller
from apps.accounts.models import SecondFactor
from apps.core import audit
from apps.core.audit import Event


@transaction.atomic
def delete_account(caller: UserCaller) -> None:
    """Deactivate and anonymise the caller's account. Its row stays, for notes and audit entries."""
    caller.require_any_second_factor()
    actor, user = caller.actor, caller.user
    if user.staff_role:
        staff.require_another_administrator(user)
        staff.remove_staff(actor, user)
    hooks.before_user_deletion(actor, user)
    notices.notify_user(user, "account_deleted")
    SecondFactor.objects.filter(user=user).delete()
    users.end_sessions(user)
    # This is not a valid address, so nobody can have signed up with it.
    user.email, user.is_active = f"(deleted account {user.uuid.hex[:12]})", False
    user.last_login = user.recovery_allowed_until = None
    user.time_zone = ""
    user.set_unusable_password()
    user.save()
    audit.record(actor, Event.ACCOUNT_DELETED, user.uuid)
