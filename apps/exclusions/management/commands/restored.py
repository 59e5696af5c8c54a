"""The `restored` command."""

from typing import Any

from apps.core.audit import COMMAND_LINE
from apps.core.management.base import PortalCommand
from apps.exclusions.restores import declare_restore


class Command(PortalCommand):
    help = "Run after restoring the database from a backup, before serving."

    def handle(self, **options: Any) -> None:
        declare_restore(COMMAND_LINE)
        self.stdout.write("Exclusions are pending for one lease, and sites and staff are told to check them.")
