"""Saves each operator's tokens and enrollments, in files that only the user can read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import click
import msgspec

from ucap.client import ClientError, Service
from ucap.client.discovery import get_origin
from ucap.client.models import Enrollment, Token

FOLDER_VARIABLE = "UCAP_CONFIG_DIR"


class SavedEnrollment(msgspec.Struct):
    """An enrollment that a later run can resume. Its field names are those of the saved file."""

    enrollment: Enrollment
    joins: bool
    """True if it was started with a token, which will cover its origin too."""
    finished: bool = False
    renews: bool = False
    """True if it replaces the proof of a site that is already enrolled."""


class Account(msgspec.Struct):
    """Everything that is saved for one operator."""

    operator: str
    origins: list[str]
    """The service's origins when it issued these credentials. They are sent nowhere else."""
    tokens: list[Token] = []
    refused: list[Token] = []
    """Tokens that the service rejected. They are unused, but kept in case that was its mistake."""
    enrollments: dict[str, SavedEnrollment] = {}


def list_operators() -> list[str]:
    """Return the operators for which a token is saved."""
    accounts = map(_read_account, sorted(_get_folder().glob("*.json")))
    return [account.operator for account in accounts if account.tokens]


def load_account(service: Service) -> Account:
    """Return the saved account, or an empty one. Raises `ClientError` if the service has moved."""
    path = _get_path(service)
    origins = sorted({get_origin(service.base), get_origin(service.authorization_endpoint)})
    account = _read_account(path) if path.exists() else None
    if not (account and (account.tokens or account.refused or account.enrollments)):
        return Account(service.operator, origins)
    if moved := sorted(set(origins) - set(account.origins)):
        raise ClientError(
            f"Your credentials for {service.operator} came from {account.origins[0]}, "
            f"but its service is now at {moved[0]}, so they were not sent. "
            f'If the move is real, add that to "origins" in {path}.'
        )
    return account


@contextmanager
def edit_account(service: Service) -> Iterator[Account]:
    """Load the account under a lock, and save it atomically afterwards, so that a crash loses no token."""
    folder = _get_folder()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _lock_folder(folder):
        account = load_account(service)
        yield account
        descriptor, name = tempfile.mkstemp(dir=folder)  # Only the user can read this file.
        with os.fdopen(descriptor, "wb") as file:
            file.write(msgspec.json.format(msgspec.json.encode(account)))
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(_get_path(service))


@contextmanager
def _lock_folder(folder: Path) -> Iterator[None]:
    with (folder / "lock").open("w") as lock:
        if hasattr(os, "lockf"):
            os.lockf(lock.fileno(), os.F_LOCK, 0)
        yield


def _get_folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or click.get_app_dir("ucap")) / "operators"


def _get_path(service: Service) -> Path:
    return _get_folder() / f"{quote(service.operator.removeprefix('https://'), safe='')}.json"


def _read_account(path: Path) -> Account:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Account)
    except ValueError as error:
        raise ClientError(f"The credentials in {path} are damaged: {error}.") from None
