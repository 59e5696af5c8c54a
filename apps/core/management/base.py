from typing import Any

from django.core.management import BaseCommand, CommandError

from apps.core.problems import Problem
from apps.core.startup import prepare_database


class PortalCommand(BaseCommand):
    """Works on a new data folder, and reports a refusal in one line."""

    requires_system_checks: list[str] = []

    def execute(self, *args: Any, **options: Any) -> str | None:
        prepare_database()
        try:
            return super().execute(*args, **options)
        except Problem as problem:
            raise CommandError(problem.detail) from None

    def handle(self, **options: Any) -> None:
        """A command with verbs has one method for each."""
        getattr(self, options["verb"].replace("-", "_"))(**options)
