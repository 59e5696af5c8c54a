"""Keyed hashes of guessable values, such as URLs and codes."""

import hashlib
import secrets
from functools import cache
from typing import Any

from apps.core.models import HashKey

DIGEST_BYTES = 16


def keyed_hash(purpose: str, data: bytes) -> bytes:
    """Hash `data` with the portal's key. Each `purpose`, of at most 16 characters, gives different hashes."""
    hasher = _keyed(purpose, get_hash_key()).copy()
    hasher.update(data)
    return hasher.digest()


@cache
def _keyed(purpose: str, key: bytes) -> hashlib.blake2b:
    return hashlib.blake2b(key=key, person=purpose.encode(), digest_size=DIGEST_BYTES)


@cache
def get_hash_key() -> bytes:
    return bytes(HashKey.objects.get().value)


def create_key(**signal: Any) -> None:
    """Create the hash key after the first migration."""
    if not HashKey.objects.exists():
        HashKey.objects.create(pk=1, value=secrets.token_bytes(32))
