"""The base class of the portal's management commands."""

from typing import Any

from django.core.management import BaseCommand, CommandError

from apps.core.problems import Problem
from apps.core.startup import prepare_database


class PortalCommand(BaseCommand):
    """A command that migrates the database first, and reports a `Problem` in one line."""

    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        prepare_database()
        try:
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem.detail) from None

    def handle(self, **options: Any) -> None:
        """Call the method named after the subcommand. A command without subcommands overrides this."""
        getattr(self, options["verb"].replace("-", "_"))(**options)
