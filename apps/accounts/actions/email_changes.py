"""Changing one's email address.

It needs the password, a second factor or the old mailbox, and a link sent to the new mailbox.
"""

from datetime import timedelta
from urllib.parse import urlencode

from django.core import signing
from django.db import IntegrityError, transaction

from apps.accounts import hooks, limits, notices
from apps.accounts.actions import users
from apps.accounts.authentication import UserCaller
from apps.accounts.models import User
from apps.core import audit
from apps.core.audit import Event
from apps.core.credentials import hash_secret
from apps.core.http.urls import absolute_url
from apps.core.mail import outbox
from apps.core.problems import Conflict, Invalid

LINK_LIFETIME = timedelta(hours=2)


@transaction.atomic
def request_email_change(caller: UserCaller, email: str) -> None:
    """Mail a confirmation link to the new address."""
    caller.require_any_second_factor()
    caller.require_mailbox_proof()
    if email == caller.user.email:
        raise Invalid({"/email": "That is already your address."})
    limits.enforce(limits.EMAIL_CHANGES, caller.user.uuid)
    query = urlencode({"token": signing.dumps(email, salt=_salt(caller.user))})
    # Counted apart from password links, so that these cannot use up the mailbox's limit for those.
    limits.enforce_link_limit(f"change {hash_secret(email)}")
    outbox.send(email, "account_address", link=f"{absolute_url('account_email_confirm')}?{query}")


def read_email_token(user: User, token: str) -> str | None:
    """Return the new address in a confirmation link's token, or None if it is invalid or expired."""
    try:
        return str(signing.loads(token, salt=_salt(user), max_age=LINK_LIFETIME))
    except signing.BadSignature:
        return None


@transaction.atomic
def change_email(caller: UserCaller, token: str) -> None:
    """Switch to the address in a confirmation link's token, and end the user's sessions."""
    user, email = caller.user, read_email_token(caller.user, token)
    if email is None:
        raise Conflict("This link no longer works. Ask for a new one.")
    notices.notify_user(user, "account_changed", news="Your email address was changed", new_address=email)
    User.objects.filter(email=email, provisional=True).delete()
    try:
        with transaction.atomic():
            User.objects.filter(pk=user.pk).update(
                email=email, recovery_allowed_until=None, mailbox_waived_until=None
            )
    except IntegrityError:
        # Saying so reveals nothing to a stranger, because the token came from that mailbox.
        raise Conflict("Another account has that address. Sign in to it, and delete it first.") from None
    former, user.email = user.email, email
    hooks.after_email_change(caller.actor, user, former)
    users.end_sessions(user)
    audit.record(caller.actor, Event.ACCOUNT_CHANGED, user.uuid, changed="email")


def _salt(user: User) -> str:
    return f"ucap.address {user.uuid} {user.get_session_auth_hash()}"
