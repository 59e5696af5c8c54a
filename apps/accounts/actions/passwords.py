"""Setting passwords.

A first password needs a mailed link, so nobody can set one for someone else's address.
"""

from urllib.parse import urlencode

from allauth.account.utils import user_pk_to_url_str
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction

from apps.accounts import limits, mailbox_trust, notices
from apps.accounts.actions import users
from apps.accounts.models import User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.credentials import hash_secret
from apps.core.http.urls import absolute_url
from apps.core.mail.addresses import fold_mailbox
from apps.core.problems import Conflict
from apps.core.rate_limits import address_key


class PasswordLinkTokenGenerator(PasswordResetTokenGenerator):
    """Tokens that any sign-in, change of password or address, or sign-out everywhere makes invalid."""

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + user.get_session_auth_hash()

    def check_token(self, user: User | None, token: str | None) -> bool:
        if user is None or not super().check_token(user, token):
            return False
        # Checked again here, because either may have changed since the link was sent.
        return mailbox_trust.can_recover_by_email(user) and not user.uses_single_sign_on


@transaction.atomic
def request_password_link(actor: Actor, email: str, next_path: str | None) -> bool:
    """Mail a link to sign up or to reset the password. Only the mail says which.

    Return False if sign-ups to this mailbox are over their limit, so that only an existing account is mailed.
    Neither the result nor a refusal reveals whether the account exists.
    """
    limits.enforce(limits.LINKS_PER_IP, address_key(actor.address))
    user = users.get_or_create_provisional_user(email)
    limits.enforce_link_limit(hash_secret(user.email))
    sign_up_allowed = _increment_tagged_address_limit(user.email)
    if user.provisional and not sign_up_allowed:
        return False
    if mailbox_trust.can_recover_by_email(user):
        send_password_link(user, next_path)
    else:
        audit.record(
            actor, Event.ACCOUNT_RECOVERY_REFUSED, user.uuid, why=mailbox_trust.find_distrust_reason(user)
        )
        notices.notify_user(user, "account_recovery_refused")
    return sign_up_allowed


def _increment_tagged_address_limit(email: str) -> bool:
    """Count `name+anything@` as one mailbox, since all reach one person. Return whether it has room."""
    # An address without a tag has only its own limit, so that other spellings cannot lock its owner out.
    if "+" not in email:
        return True
    return not limits.LINKS_PER_MAILBOX.increment(f"tagged {hash_secret(fold_mailbox(email))}").over_limit_by


def send_password_link(user: User, next_path: str | None = None) -> None:
    """Mail a link to choose a password or, to staff who use single sign-on, a reminder of that."""
    if user.uses_single_sign_on:
        notices.notify_user(user, "account_single_sign_on")
    else:
        notices.notify_user(user, "account_link", link=build_password_link(user, next_path))


def build_password_link(user: User, next_path: str | None = None) -> str:
    token = PasswordLinkTokenGenerator().make_token(user)
    query = f"?{urlencode({'next': next_path})}" if next_path else ""
    return absolute_url("account_reset_password_from_key", user_pk_to_url_str(user), token) + query


def set_password(actor: Actor, user: User, password: str) -> None:
    """Set the password and end every session.

    The caller must have checked a link, the old password or the second factor.
    """
    if user.uses_single_sign_on:
        raise Conflict("Staff sign in with single sign-on, and have no password here.")
    limits.enforce(limits.SECURITY_CHANGES, f"password {user.uuid}")
    unchanged = User.objects.filter(pk=user.pk, password=user.password, session_epoch=user.session_epoch)
    is_new = user.provisional
    user.set_password(password)
    user.provisional = False
    with transaction.atomic():
        if not unchanged.update(password=user.password, provisional=False, recovery_allowed_until=None):
            raise Conflict("The account has just been changed. Sign in, or ask for a new link.")
        users.end_sessions(user)
        if is_new:
            audit.record(actor, Event.ACCOUNT_CREATED, user.uuid)
        else:
            audit.record(actor, Event.ACCOUNT_CHANGED, user.uuid, changed="password")
            notices.notify_user(user, "account_changed", news="Your password was set")
