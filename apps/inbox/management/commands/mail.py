"""The `ucap-portal mail` command."""

import os
import sys
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection

from apps.core.management.base import PortalCommand
from apps.core.models import HashKey
from apps.inbox.actions import receive_mail
from apps.inbox.limits import MAX_MAIL_BYTES


class Command(PortalCommand):
    help = "Take in mail."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        verbs.add_parser(
            "receive", help="take one mail on standard input; exit 75 if it should be sent again"
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        """Turn every failure of ours into status 75. After any other, a mail server gives the mail up."""
        try:
            # A mail server runs this without the portal's environment, unless it is told to pass it on.
            if not (
                settings.UCAP_INBOX_ADDRESS
                or HashKey._meta.db_table in connection.introspection.table_names()
            ):
                raise LookupError(
                    "there is no portal's database here; give this command the portal's settings"
                )
            return super().execute(*args, **options)
        except CommandError:
            raise
        except Exception as error:
            reason = " ".join(str(error).split()) or type(error).__name__
            raise CommandError(f"The mail was not taken: {reason}", returncode=os.EX_TEMPFAIL) from None

    def receive(self, **options: Any) -> None:
        raw = sys.stdin.buffer.read(MAX_MAIL_BYTES + 1)
        if len(raw) > MAX_MAIL_BYTES:
            limit = f"{MAX_MAIL_BYTES // 1024**2} MB"
            raise CommandError(f"The mail is larger than {limit}.", returncode=os.EX_DATAERR)
        if not raw.strip():
            raise CommandError("Standard input holds no mail.", returncode=os.EX_DATAERR)
        if (received := receive_mail(raw)) is None:
            self.stdout.write("This mail had already been taken.")
        elif received.reason:
            self.stdout.write(f"{received.get_state_display()}. {received.get_reason_display()}.")
        else:
            self.stdout.write(f"In case {received.case_id}.")
