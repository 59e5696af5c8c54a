"""Creating users, and ending their sessions."""

from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.db.models import F
from django.utils import timezone

from apps.accounts.models import SignInLink, User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.mail.addresses import canonical_email

# Short, because the address may be a bystander's, but longer than the link sent to it is valid.
PROVISIONAL_LIFETIME = timedelta(days=1)


def get_or_create_user(email: str) -> User:
    """Return the user at this address. A new one has no password, so only the mailbox can open it."""
    return _get_or_create(email, provisional=False)


def get_or_create_provisional_user(email: str) -> User:
    """Return the user at an unconfirmed address. A new one is deleted unless its mailed link is used."""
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
        # Lock the rows first, or this could delete one that was confirmed a moment ago.
        User.objects.filter(
            pk__in=list(old.select_for_update().values_list("pk", flat=True)[:10_000])
        ).delete()


def end_sessions(user: User) -> None:
    """End the user's sessions and pending sign-ins, and invalidate their unused links."""
    User.objects.filter(pk=user.pk).update(session_epoch=F("session_epoch") + 1)
    user.refresh_from_db(fields=["session_epoch"])
    SignInLink.objects.filter(user=user).delete()


@transaction.atomic
def sign_out_everywhere(actor: Actor, user: User) -> None:
    end_sessions(user)
    audit.record(actor, Event.ACCOUNT_CHANGED, user.uuid, changed="sessions")
