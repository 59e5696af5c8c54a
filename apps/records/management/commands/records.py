"""The `ucap-portal records` command."""

from typing import Any

from django.core.management import CommandError, CommandParser
from django.db import DatabaseError

from apps.core.management.base import PortalCommand
from apps.records.store import cluster


class Command(PortalCommand):
    help = "Manage where the records are stored."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        distribute = verbs.add_parser(
            "distribute", help="spread the records over the worker nodes of a Citus cluster; may be repeated"
        )
        distribute.add_argument(
            "--shards",
            type=int,
            help=f"the most worker nodes that they can ever use (default: {cluster.DEFAULT_SHARDS})",
        )

    def distribute(self, shards: int | None, **options: Any) -> None:
        try:
            cluster.distribute(shards)
        except DatabaseError as error:
            raise CommandError(
                f"The records are not all moved: {' '.join(str(error).split())}\n"
                "None is lost. Mend that, and run this again."
            ) from None
        for node, count in cluster.count_shards_by_node():
            self.stdout.write(f"{node} holds {count} shard{'s' * (count != 1)}.")
