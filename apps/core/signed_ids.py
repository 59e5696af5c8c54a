"""Ids with a signature, for links and mail addresses that work without a sign-in.

They are lower-case hex, so they survive a change of letter case. The hash key signs them, so they survive a
change of the secret key.
"""

import re
from uuid import UUID

from django.utils.crypto import constant_time_compare

from apps.core.hashing import keyed_hash


def sign_id(purpose: str, uuid: UUID) -> str:
    """Return the id followed by its signature, which holds for this purpose alone."""
    return uuid.hex + keyed_hash("signed id", f"{purpose} {uuid}".encode()).hex()


def read_signed_id(purpose: str, text: str) -> UUID | None:
    """Return the id in what `sign_id` gave for this purpose, or None for any other text."""
    if not re.fullmatch("[0-9a-f]{64}", text := text.lower()):
        return None
    uuid = UUID(text[:32])
    return uuid if constant_time_compare(text, sign_id(purpose, uuid)) else None
