"""`ucap-portal backup`."""

import shutil
from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import OperationalError, connection

from apps.core.management.base import PortalCommand


class Command(PortalCommand):
    help = "Copy an embedded portal's data to a new folder. The portal can go on serving."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", type=Path)

    def handle(self, **options: Any) -> None:
        if connection.vendor != "sqlite":
            raise CommandError("Back PostgreSQL up with pg_dump.")
        folder, database = options["folder"], Path(connection.settings_dict["NAME"])
        try:
            folder.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise CommandError(f"Cannot make the new folder {folder}: {error.strerror}.") from None
        try:
            if (secret := database.with_name("secret-key")).exists():
                shutil.copy(secret, folder)
            (copy := folder / database.name).touch(mode=0o600)
            with connection.cursor() as cursor:
                # A copy of the file itself would miss what is still in the write-ahead log.
                cursor.execute("VACUUM INTO %s", [str(copy)])
        except (OSError, OperationalError) as error:
            shutil.rmtree(folder)
            raise CommandError(f"The backup failed: {error}") from None
        self.stdout.write(f"Backed up to {folder}")
