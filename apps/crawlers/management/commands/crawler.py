from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser
from django.db import transaction

from apps.core.audit import COMMAND_LINE
from apps.core.startup import PortalCommand
from apps.crawlers import actions
from apps.crawlers.models import CrawlerClass, FleetToken
from ucap.wire import AgentForm


class Command(PortalCommand):
    help = "Manage crawler classes and their fleet tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="create a class, and print its fleet token")
        add.add_argument("name")
        add.add_argument(
            "--signature-agent",
            type=str.lower,
            choices=[form.value for form in AgentForm],
            default="dictionary",
        )
        add.add_argument("--not-covered", action="store_true", help="exclusions do not stop this class")
        verbs.add_parser("list", help="show the classes and the ids of their tokens")
        verbs.add_parser("token", help="print another fleet token for a class").add_argument("name")
        revoke = verbs.add_parser("revoke", help="revoke a fleet token, and replace the signing key")
        revoke.add_argument("token_id", type=UUID)
        revoke.add_argument("--keep-key", action="store_true", help="the token did not leak")

    @transaction.atomic
    def add(self, name: str, signature_agent: str, not_covered: bool, **options: Any) -> None:
        form = AgentForm(signature_agent)
        self.token(
            actions.add_crawler_class(COMMAND_LINE, name, signature_agent=form, covered=not not_covered).name
        )

    def token(self, name: str, **options: Any) -> None:
        crawler_class = CrawlerClass.objects.filter(name=name.strip().lower()).first()
        if crawler_class is None:
            raise CommandError(f"There is no class {name}. See `ucap-portal crawler list`.")
        token, secret = actions.issue_fleet_token(COMMAND_LINE, crawler_class)
        self.stdout.write(f"Fleet token {token.uuid} for {crawler_class.name}, shown only now:\n{secret}")

    def list(self, **options: Any) -> None:
        for crawler_class in CrawlerClass.objects.order_by("name"):
            coverage = "covered" if crawler_class.covered else "not covered"
            self.stdout.write(f"{crawler_class.name}: {coverage}, {crawler_class.signature_agent} form")
            for token in crawler_class.fleettoken_set.filter(revoked_at=None).order_by("created_at"):
                self.stdout.write(f"  token {token.uuid}, issued {token.created_at:%Y-%m-%d}")

    def revoke(self, token_id: UUID, keep_key: bool, **options: Any) -> None:
        token = FleetToken.objects.filter(uuid=token_id, revoked_at=None).first()
        if token is None:
            raise CommandError("No live token has that id. See `ucap-portal crawler list`.")
        actions.revoke_fleet_token(COMMAND_LINE, token, leaked=not keep_key)
        self.stdout.write("Revoked." if keep_key else "Revoked, and the signing key is replaced.")
