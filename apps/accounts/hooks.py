"""Calls into the app that knows about organisations, which this app may not import.

A setting names each function, as for Django's own backends. The portal does not start if one is missing, and
whatever a function raises reaches the caller, so a check is never skipped.
"""

from django.http import HttpRequest

from apps.accounts.models import User
from apps.core.audit import Actor
from apps.core.hooks import load_hook

SETTINGS = ("MAILBOX_RISK_HOOK", "USER_DELETION_HOOK", "EMAIL_CHANGE_HOOK", "SIGN_UP_HOOK")


def describe_mailbox_risk(user: User) -> str:
    """Return why the user's mailbox may have a new owner, or "" if nothing suggests so."""
    risk: str = load_hook("MAILBOX_RISK_HOOK")(user)
    return risk


def before_user_deletion(actor: Actor, user: User) -> None:
    """Remove the user from their organisations, or raise a Problem to refuse the deletion."""
    load_hook("USER_DELETION_HOOK")(actor, user)


def after_email_change(actor: Actor, user: User, former: str) -> None:
    """Update whatever else holds the user's `former` address, in the same transaction."""
    load_hook("EMAIL_CHANGE_HOOK")(actor, user, former)


def after_sign_up(request: HttpRequest, next_path: str) -> str:
    """Go on with what the new user was doing before they had an account. Return the path to send them to."""
    path: str = load_hook("SIGN_UP_HOOK")(request, next_path)
    return path


def check_settings() -> None:
    """Raise ImproperlyConfigured unless every hook can be imported."""
    for name in SETTINGS:
        load_hook(name)
