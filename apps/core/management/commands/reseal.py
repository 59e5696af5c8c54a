"""`ucap-portal reseal`."""

from typing import Any

from apps.core.database.encryption import reencrypt_all_values
from apps.core.management.base import PortalCommand


class Command(PortalCommand):
    help = "Encrypt stored secrets under the current UCAP_SECRET_KEY, so that older keys can be dropped."

    def handle(self, **options: Any) -> None:
        self.stdout.write(
            f"Resealed {reencrypt_all_values()} values. UCAP_OLD_SECRET_KEYS is no longer needed."
        )
