"""Periodic jobs."""

from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone

from apps.accounts.actions import users
from apps.accounts.models import SignInLink, StaffToken
from apps.core.jobs.scheduling import periodic


@periodic(seconds=3600)
def delete_expired_sign_ins() -> None:
    """Delete expired sessions, sign-in links, staff tokens and provisional users."""
    SessionStore.clear_expired()
    for credential in (SignInLink, StaffToken):
        credential.objects.filter(expires_at__lt=timezone.now()).delete()
    users.delete_expired_provisional_users()
