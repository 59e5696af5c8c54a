"""Encryption at rest, under keys derived from the secret key and its predecessors."""

import base64
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.apps import apps
from django.conf import settings
from django.db import models, transaction
from django.utils.crypto import salted_hmac


class EncryptedField(models.BinaryField[Any, Any]):
    """Bytes that reach the database only encrypted."""

    def get_prep_value(self, value: Any) -> bytes | None:
        return None if value is None else _cipher().encrypt(value)

    def from_db_value(self, value: bytes | None, *context: Any) -> bytes | None:
        return decrypt(value)


def decrypt(stored: bytes | None) -> bytes | None:
    """Return the value of an `EncryptedField`'s column."""
    return None if stored is None else _cipher().decrypt(bytes(stored))


def reencrypt_all_values() -> int:
    """Encrypt every `EncryptedField` value again under the current key, and return how many there were."""
    count = 0
    for model in apps.get_models():
        for field in model._meta.fields:
            if isinstance(field, EncryptedField):
                rows = model._default_manager
                for key in list(rows.values_list("pk", flat=True)):
                    # Locked, or this could bring back a value that was erased a moment ago.
                    with transaction.atomic():
                        for value in (
                            rows.select_for_update().filter(pk=key).values_list(field.name, flat=True)
                        ):
                            count += rows.filter(pk=key).update(**{field.name: value})
    return count


def _cipher() -> MultiFernet:
    return _cipher_for(settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS)


@cache
def _cipher_for(*secrets: str | bytes) -> MultiFernet:
    keys = [salted_hmac("ucap.sealing", "", secret, algorithm="sha256").digest() for secret in secrets]
    return MultiFernet([Fernet(base64.urlsafe_b64encode(key)) for key in keys])
