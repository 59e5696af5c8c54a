"""Accounts come to be, and their sessions end."""

from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.accounts.models import SignInLink, User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.mail.addresses import canonical_email

# A provisional account holds an address that may be a bystander's. This outlasts the link sent to it.
PROVISIONAL_LIFETIME = timedelta(days=1)


def get_or_create_user(email: str) -> User:
    """A new user has no password, so only someone who reads the mailbox can come to use the account."""
    return _get_or_create(email, provisional=False)


def get_or_create_provisional_user(email: str) -> User:
    """As `user_for`, on a stranger's word: a new account is forgotten unless its mailbox answers."""
    return _get_or_create(email, provisional=True)


@transaction.atomic
def _get_or_create(email: str, *, provisional: bool) -> User:
    user, _ = User.objects.select_for_update().get_or_create(
        email=canonical_email(email), defaults={"password": make_password(None), "provisional": provisional}
    )
    if user.provisional:
        user.provisional, user.created_at = provisional, timezone.now()
        user.save(update_fields=["provisional", "created_at"])
    return user


def delete_expired_provisional_users() -> None:
    old = User.objects.filter(provisional=True, created_at__lt=timezone.now() - PROVISIONAL_LIFETIME)
    with transaction.atomic():
        # Locked first, or this could delete one that was confirmed a moment ago.
        User.objects.filter(
            pk__in=list(old.select_for_update().values_list("pk", flat=True)[:10_000])
        ).delete()


def end_sessions(user: User) -> None:
    """Also any sign-in that waits for its second factor, and any link not yet used."""
    User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
    user.refresh_from_db(fields=["session_epoch"])
    SignInLink.objects.filter(user=user).delete()


@transaction.atomic
def sign_out_everywhere(actor: Actor, user: User) -> None:
    end_sessions(user)
    audit.record(actor, Event.ACCOUNT_CHANGED, user.uuid, changed="sessions")
