"""Calls into the app that knows about organisations, which this app may not import.

A setting names each function, as for Django's own backends. The portal does not start if one is missing, and
whatever a function raises reaches the caller, so a check is never skipped.
"""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

from apps.accounts.models import User
from apps.core.audit import Actor

SETTINGS = ("MAILBOX_RISK_HOOK", "USER_DELETION_HOOK", "EMAIL_CHANGE_HOOK")


def describe_mailbox_risk(user: User) -> str:
    """Return why the user's mailbox may have a new owner, or "" if nothing suggests so."""
    risk: str = _load("MAILBOX_RISK_HOOK")(user)
    return risk


def before_user_deletion(actor: Actor, user: User) -> None:
    """Remove the user from their organisations, or raise a Problem to refuse the deletion."""
    _load("USER_DELETION_HOOK")(actor, user)


def after_email_change(actor: Actor, user: User, former: str) -> None:
    """Update whatever else holds the user's `former` address, in the same transaction."""
    _load("EMAIL_CHANGE_HOOK")(actor, user, former)


def check_settings() -> None:
    """Raise ImproperlyConfigured unless every hook can be imported."""
    for name in SETTINGS:
        _load(name)


def _load(name: str) -> Callable[..., Any]:
    try:
        hook: Callable[..., Any] = import_string(getattr(settings, name))
    except (AttributeError, ImportError) as error:
        raise ImproperlyConfigured(f"{name} must be the dotted path of a function: {error}") from error
    return hook
