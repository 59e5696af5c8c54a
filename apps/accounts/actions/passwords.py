"""A first password is chosen only through a mailed link, so nobody can plant one on another's address."""

from urllib.parse import urlencode

from allauth.account.utils import user_pk_to_url_str
from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import transaction
from django.urls import reverse

from apps.accounts import limits, mailbox_trust, notices
from apps.accounts.actions import users
from apps.accounts.models import User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.credentials import hash_secret
from apps.core.mail.addresses import fold_mailbox
from apps.core.problems import Conflict
from apps.core.rate_limits import address_key


class PasswordLinkTokenGenerator(PasswordResetTokenGenerator):
    """A link dies with any sign-in, change of password or address, or end of the person's sessions."""

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        return super()._make_hash_value(user, timestamp) + user.get_session_auth_hash()

    def check_token(self, user: User | None, token: str | None) -> bool:
        if user is None or not super().check_token(user, token):
            return False
        # Asked again here, because either may have changed since the link was sent.
        return mailbox_trust.can_recover_by_email(user) and not user.uses_single_sign_on


@transaction.atomic
def request_password_link(actor: Actor, email: str, next_path: str | None) -> bool:
    """Mail a link that signs up or recovers. Only the mailbox learns which.

    Returns False if the address was mailed only on condition that it has an account. Neither that nor a
    refusal depends on whether it has one.
    """
    limits.enforce(limits.LINKS_PER_IP, address_key(actor.address))
    user = users.get_or_create_provisional_user(email)
    limits.enforce_link_limit(hash_secret(user.email))
    sign_up_allowed = _count_link_to_tagged_address(user.email)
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


def _count_link_to_tagged_address(email: str) -> bool:
    """Count `name+anything@` as one mailbox, since all reach one person. Return whether it has room."""
    # An address without a tag has only its own limit, so that other spellings cannot lock its owner out.
    if "+" not in email:
        return True
    return not limits.LINKS_PER_MAILBOX.increment(f"tagged {hash_secret(fold_mailbox(email))}").over_limit_by


def send_password_link(user: User, next_path: str | None = None) -> None:
    if user.uses_single_sign_on:
        notices.notify_user(user, "account_single_sign_on")
    else:
        notices.notify_user(user, "account_link", link=build_password_link(user, next_path))


def build_password_link(user: User, next_path: str | None = None) -> str:
    parts = {"uidb36": user_pk_to_url_str(user), "key": PasswordLinkTokenGenerator().make_token(user)}
    query = f"?{urlencode({'next': next_path})}" if next_path else ""
    return settings.UCAP_BASE_URL + reverse("account_reset_password_from_key", kwargs=parts) + query


def set_password(actor: Actor, user: User, password: str) -> None:
    """Ends every session. The caller has checked a link, the old password or the second factor."""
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
