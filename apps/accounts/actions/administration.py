"""Staff's actions on other users' accounts. All but revoking a token need the second factor."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.accounts import access, notices, roles
from apps.accounts.actions import passwords, second_factors, staff
from apps.accounts.authentication import StaffCaller
from apps.accounts.models import StaffRole, StaffToken, User
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Event
from apps.core.problems import Conflict, Forbidden, Invalid

RECOVERY_WINDOW = timedelta(hours=24)


@transaction.atomic
def appoint_staff(caller: StaffCaller, email: str, role: StaffRole) -> User:
    """Give someone who is not yet staff a role, and mail them how to sign in."""
    _require_administrator(caller)
    if access.list_staff().filter(email=email).exists():
        raise Invalid({"/email": "They are already staff. Open them from the list to change their role."})
    user = staff.add_staff(caller.actor, email, role)
    notices.notify_user(user, "account_appointed", by=caller.user.email)
    return user


@transaction.atomic
def change_staff_role(caller: StaffCaller, user: User, role: StaffRole) -> None:
    _require_administrator(caller, user)
    if role != StaffRole.ADMINISTRATOR:
        staff.require_another_administrator(user)
    staff.add_staff(caller.actor, user.email, role)


@transaction.atomic
def dismiss_staff(caller: StaffCaller, user: User) -> None:
    _require_administrator(caller, user)
    staff.require_another_administrator(user)
    staff.remove_staff(caller.actor, user)


@transaction.atomic
def issue_token_for_colleague(caller: StaffCaller, user: User) -> tuple[StaffToken, str]:
    """Create a staff token for a user and mail them about it. Return the token and its secret."""
    _require_administrator(caller, user)
    notices.notify_user(user, "account_changed", news="A staff API token was made in your name")
    return staff.issue_staff_token(caller.actor, user)


@transaction.atomic
def revoke_staff_token(caller: StaffCaller, token: StaffToken) -> None:
    """Delete a token. Anyone may revoke their own, and an administrator anyone's."""
    if token.user_id != caller.user.pk:
        caller.require_permission(StaffPermission.ADMINISTER)
    audit.record(caller.actor, Event.TOKEN_REVOKED, token.uuid, user=str(token.user.uuid))
    token.delete()


@transaction.atomic
def allow_recovery(caller: StaffCaller, user: User, reason: str) -> None:
    """Allow recovery by email for 24 hours, and mail the user a password link.

    Staff never see the link, so they cannot take the account themselves.
    """
    _require_recovery_permission(caller, user)
    user.recovery_allowed_until = timezone.now() + RECOVERY_WINDOW
    user.save(update_fields=["recovery_allowed_until"])
    audit.record(caller.actor, Event.ACCOUNT_RECOVERY_ALLOWED, user.uuid, reason=reason)
    passwords.send_password_link(user)


@transaction.atomic
def waive_mailbox_proof(caller: StaffCaller, user: User, reason: str) -> None:
    """Let someone who has their password, but has lost their mailbox, change address or add a factor."""
    _require_recovery_permission(caller, user)
    if user.has_second_factor:
        raise Conflict("They have a second factor, so they can change their address without the mailbox.")
    user.mailbox_waived_until = timezone.now() + RECOVERY_WINDOW
    user.save(update_fields=["mailbox_waived_until"])
    audit.record(caller.actor, Event.ACCOUNT_RECOVERY_ALLOWED, user.uuid, reason=reason, without="mailbox")
    notices.notify_user(
        user, "account_changed", news="Staff allowed a change to your account without this mailbox"
    )


@transaction.atomic
def reset_second_factor(caller: StaffCaller, user: User, reason: str) -> None:
    """Delete a user's lost second factor."""
    _require_recovery_permission(caller, user)
    second_factors.delete_second_factor(caller.actor, user, reason=reason)


def _require_administrator(caller: StaffCaller, colleague: User | None = None) -> None:
    caller.require_permission(StaffPermission.ADMINISTER)
    caller.require_second_factor()
    if colleague and not roles.list_staff_with(StaffPermission.READ).select_for_update().filter(
        pk=colleague.pk
    ):
        raise Conflict("They are not staff.")


def _require_recovery_permission(caller: StaffCaller, user: User) -> None:
    if not access.can_recover_account(caller, user):
        raise Forbidden(
            "Ask a lead or administrator whose role is at least theirs. Nobody can help themselves."
        )
    caller.require_second_factor()
