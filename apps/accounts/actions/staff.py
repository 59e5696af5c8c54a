"""Staff roles and credentials, without permission checks.

The command line calls these directly. Pages go through `administration`, which checks the caller.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.accounts.actions import users
from apps.accounts.models import SignInLink, StaffRole, StaffToken, User
from apps.accounts.roles import StaffPermission, list_staff_with
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.credentials import hash_secret
from apps.core.database import locks
from apps.core.http.urls import absolute_url
from apps.core.problems import Conflict

STAFF_TOKEN_LIFETIME = timedelta(days=90)
SIGN_IN_LINK_LIFETIME = timedelta(hours=24)


@transaction.atomic
def add_staff(actor: Actor, email: str, role: StaffRole) -> User:
    """Give the user at this address a staff role or change it, creating the user if need be."""
    user = users.get_or_create_user(email)
    if not user.staff_role:
        user.factor_needed_since = timezone.now()
    was = {"role": user.staff_role}
    user.staff_role = role
    user.save(update_fields=["staff_role", "factor_needed_since"])
    audit.record(actor, Event.STAFF_ADDED, user.uuid, role=role, was=was)
    return user


@transaction.atomic
def remove_staff(actor: Actor, user: User) -> None:
    """Remove the user's role, single sign-on identity, tokens and sessions."""
    user.staff_role, user.oidc_identity = "", ""
    user.save(update_fields=["staff_role", "oidc_identity"])
    StaffToken.objects.filter(user=user).delete()
    users.end_sessions(user)
    audit.record(actor, Event.STAFF_REMOVED, user.uuid)


def require_another_administrator(leaving: User) -> None:
    """Refuse if `leaving` is the only administrator. Call this in the transaction that removes the role."""
    locks.lock_until_commit("administrators")
    if list(list_staff_with(StaffPermission.ADMINISTER)[:2]) == [leaving]:
        raise Conflict("The portal must keep one administrator. Make someone else one first.")


@transaction.atomic
def issue_staff_token(actor: Actor, user: User) -> tuple[StaffToken, str]:
    """Create a staff API token, and return it with its secret."""
    token = StaffToken(user=user, expires_at=timezone.now() + STAFF_TOKEN_LIFETIME)
    secret = token.generate_secret()
    token.save()
    audit.record(actor, Event.STAFF_TOKEN_ISSUED, token.uuid, user=str(user.uuid))
    return token, secret


@transaction.atomic
def record_sign_on(user: User, identity: str) -> None:
    """Bind the provider's identity, the first time, and keep the person's API tokens working."""
    User.objects.filter(pk=user.pk, oidc_identity="").update(oidc_identity=identity)
    StaffToken.objects.filter(user=user).update(confirmed_at=timezone.now())


@transaction.atomic
def issue_sign_in_link(actor: Actor, user: User) -> tuple[SignInLink, str]:
    """Create a one-time sign-in link in place of any earlier one, and return it with its URL."""
    SignInLink.objects.filter(user=user).delete()
    link = SignInLink(user=user, expires_at=timezone.now() + SIGN_IN_LINK_LIFETIME)
    secret = link.generate_secret()
    link.save()
    audit.record(actor, Event.STAFF_LINK_ISSUED, user.uuid)
    return link, f"{absolute_url('account_staff_link')}?token={secret}"


def find_sign_in_link_user(secret: str) -> User | None:
    return list_staff_with(StaffPermission.READ).filter(signinlink__in=_valid_links(secret)).first()


def consume_sign_in_link(secret: str) -> User | None:
    """Delete a valid link and return its user. Return None if it is invalid or was just used."""
    user = find_sign_in_link_user(secret)
    return user if _valid_links(secret).delete()[0] else None


def _valid_links(secret: str) -> QuerySet[SignInLink]:
    return SignInLink.objects.filter(secret_hash=hash_secret(secret), expires_at__gt=timezone.now())
