"""The name by which released migrations import `EncryptedField`."""

from apps.core.database.encryption import EncryptedField as SealedField

__all__ = ["SealedField"]
