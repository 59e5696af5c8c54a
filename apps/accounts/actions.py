from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import StaffRole, StaffToken, User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.emails import canonical_email

STAFF_TOKEN_LIFETIME = timedelta(days=90)


def user_for(email: str) -> User:
    """A new user has no password, so only someone who reads the mailbox can come to use the account."""
    return User.objects.get_or_create(
        email=canonical_email(email), defaults={"password": make_password(None)}
    )[0]


@transaction.atomic
def add_staff(actor: Actor, email: str, role: StaffRole) -> User:
    """Also changes the role of someone who is already staff."""
    user = user_for(email)
    user.staff_role = role
    user.save(update_fields=["staff_role"])
    audit.record(actor, Event.STAFF_ADDED, user.uuid, role=role)
    return user


@transaction.atomic
def remove_staff(actor: Actor, user: User) -> None:
    user.staff_role = ""
    user.save(update_fields=["staff_role"])
    StaffToken.objects.filter(user=user).delete()
    audit.record(actor, Event.STAFF_REMOVED, user.uuid)


@transaction.atomic
def issue_staff_token(actor: Actor, user: User) -> tuple[StaffToken, str]:
    token = StaffToken(user=user, expires_at=timezone.now() + STAFF_TOKEN_LIFETIME)
    secret = token.new_secret()
    token.save()
    audit.record(actor, Event.STAFF_TOKEN_ISSUED, token.uuid, user=str(user.uuid))
    return token, secret
