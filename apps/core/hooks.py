"""Lets an app call a function of an app that it may not import. A setting holds the function's path."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string


def load_hook(name: str) -> Callable[..., Any]:
    """Return the function that the setting names, or raise ImproperlyConfigured, so no check is skipped."""
    try:
        hook: Callable[..., Any] = import_string(getattr(settings, name))
    except (AttributeError, ImportError) as error:
        raise ImproperlyConfigured(f"{name} must be the dotted path of a function: {error}") from error
    return hook
