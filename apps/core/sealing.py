"""Only for released migrations, which import `EncryptedField` by this name and cannot be edited.

Keep this module. Other code imports from `apps.core.database.encryption`.
"""

from apps.core.database.encryption import EncryptedField as SealedField

__all__ = ["SealedField"]
