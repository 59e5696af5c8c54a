"""The checks and migration that run before the server, the worker or a command."""

from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import OperationalError, connection

from apps.core import hashing, rate_limits
from apps.core.database import checks, locks
from apps.core.jobs.scheduling import MAX_IDLE_SECONDS


def prepare_database() -> None:
    """Migrate, and check that the secret key decrypts the database. Several nodes may do so at once."""
    try:
        connection.ensure_connection()
    except OperationalError as error:
        name = "UCAP_DATA_DIR" if connection.vendor == "sqlite" else "UCAP_DATABASE_URL"
        raise ImproperlyConfigured(f"{name}: cannot open the database: {error}") from None
    if missing := checks.find_missing_privilege():
        raise ImproperlyConfigured(f"UCAP_DATABASE_URL: {missing}")
    try:
        with (
            locks.lock("migrate", wait=True, max_idle_seconds=MAX_IDLE_SECONDS),
            locks.no_lock_timeout(),
        ):
            call_command("migrate", verbosity=0, skip_checks=True)
        hashing.get_hash_key()
    except InvalidToken:
        raise ImproperlyConfigured(
            "UCAP_SECRET_KEY: this is not the key that the database was written with. "
            "To change keys, put the earlier one in UCAP_OLD_SECRET_KEYS."
        ) from None


def check_redis() -> None:
    """Raise `ImproperlyConfigured` if Redis is configured but cannot be reached."""
    try:
        reachable = not settings.UCAP_REDIS_URL or rate_limits.get_storage().check()
    except ValueError:
        reachable = False
    if not reachable:
        raise ImproperlyConfigured(
            "UCAP_REDIS_URL: cannot reach Redis at that address with those credentials"
        )
