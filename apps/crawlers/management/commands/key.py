"""The `ucap-portal key` command."""

from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from apps.core.audit import COMMAND_LINE
from apps.core.management.base import PortalCommand
from apps.crawlers import key_files, keyring


class Command(PortalCommand):
    help = "Manage the operator's signing keys."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        import_key = verbs.add_parser("import", help="adopt an existing Ed25519 key, PEM or JWK")
        import_key.set_defaults(verb="import_key")
        import_key.add_argument("file", type=Path)
        import_key.add_argument(
            "--now", action="store_true", help="sites know this key already: sign with it at once"
        )
        verbs.add_parser("list", help="show the published keys")
        verbs.add_parser("rotate", help="publish a new key now, and sign with it in two days")
        verbs.add_parser("replace", help="after a leak: withdraw every key now, and sign with a new one")

    def import_key(self, file: Path, now: bool, **options: Any) -> None:
        try:
            with file.open("rb") as stream:
                content = stream.read(key_files.MAX_KEY_FILE_BYTES + 1)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from None
        keyring.import_key(COMMAND_LINE, key_files.read_private_key(content), at_once=now)
        self.list()

    def rotate(self, **options: Any) -> None:
        keyring.rotate_key(COMMAND_LINE)
        self.list()

    def replace(self, **options: Any) -> None:
        keyring.replace_keys(COMMAND_LINE)
        self.list()

    def list(self, **options: Any) -> None:
        for key, state in keyring.describe_keys():
            self.stdout.write(f"{key.key_id} {'imported' if key.imported else 'generated'}, {state}")
