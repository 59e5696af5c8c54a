"""The `ucap-portal crawler` command."""

from argparse import SUPPRESS, BooleanOptionalAction
from typing import Any
from uuid import UUID

from django.core.management import CommandError, CommandParser
from django.db import transaction

from apps.core.audit import COMMAND_LINE
from apps.core.management.base import PortalCommand
from apps.crawlers import actions, profiles
from apps.crawlers.models import CrawlerClass, FleetToken
from ucap.usage import Use
from ucap.wire import AgentForm, Platform


class Command(PortalCommand):
    help = "Manage crawler classes and their fleet tokens."

    def add_arguments(self, parser: CommandParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        add = verbs.add_parser("add", help="create a class, and print its fleet token")
        add.add_argument("name")
        add.add_argument("--not-covered", action="store_true", help="exclusions do not stop this class")
        _add_profile_options(add)
        change = verbs.add_parser("set", help="change what a class says of itself and promises")
        change.add_argument("name")
        _add_profile_options(change)
        verbs.add_parser("list", help="show the classes and the ids of their tokens")
        verbs.add_parser("token", help="print another fleet token for a class").add_argument("name")
        retire = verbs.add_parser("retire", help="revoke a class's tokens for good, and keep its records")
        retire.add_argument("name")
        revoke = verbs.add_parser("revoke", help="revoke a fleet token, and replace the signing key")
        revoke.add_argument("token_id", type=UUID)
        revoke.add_argument("--keep-key", action="store_true", help="the token did not leak")

    @transaction.atomic
    def add(self, name: str, not_covered: bool, **options: Any) -> None:
        profile = _profile_from_options(CrawlerClass(), options)
        added = actions.add_crawler_class(COMMAND_LINE, name, covered=not not_covered, **profile)
        self._print_class(added)
        self.token(added.name)

    @transaction.atomic
    def set(self, name: str, **options: Any) -> None:
        crawler_class = _get_class(name)
        if not (profile := _profile_from_options(crawler_class, options)):
            raise CommandError("Say what to change. See `ucap-portal crawler set --help`.")
        self._print_class(actions.change_crawler_class(COMMAND_LINE, crawler_class, **profile))

    def token(self, name: str, **options: Any) -> None:
        crawler_class = _get_class(name)
        token, secret = actions.issue_fleet_token(COMMAND_LINE, crawler_class)
        self.stdout.write(f"Fleet token {token.uuid} for {crawler_class.name}, shown only now:\n{secret}")

    def list(self, **options: Any) -> None:
        for crawler_class in CrawlerClass.objects.order_by("name"):
            self._print_class(crawler_class)
            for token in crawler_class.fleettoken_set.filter(revoked_at=None).order_by("created_at"):
                self.stdout.write(f"  token {token.uuid}, issued {token.created_at:%Y-%m-%d}")

    def retire(self, name: str, **options: Any) -> None:
        actions.retire_crawler_class(COMMAND_LINE, _get_class(name))
        self.stdout.write("Retired. Instances that are still running stop when their leases end.")

    def revoke(self, token_id: UUID, keep_key: bool, **options: Any) -> None:
        token = FleetToken.objects.filter(uuid=token_id, revoked_at=None).first()
        if token is None:
            raise CommandError("No live token has that id. See `ucap-portal crawler list`.")
        actions.revoke_fleet_token(COMMAND_LINE, token, leaked=not keep_key)
        self.stdout.write("Revoked." if keep_key else "Revoked, and the signing key is replaced.")

    def _print_class(self, crawler_class: CrawlerClass) -> None:
        coverage, conduct = "covered" if crawler_class.covered else "not covered", crawler_class.conduct
        if crawler_class.retired_at:
            self.stdout.write(f"{crawler_class.name}: retired on {crawler_class.retired_at:%Y-%m-%d}")
            return
        if crawler_class.user_initiated:
            coverage += ", user-initiated"
        self.stdout.write(f"{crawler_class.name}: {coverage}, {crawler_class.signature_agent} form")
        lines = [
            ("purpose", crawler_class.purpose or "not stated"),
            ("fetches", crawler_class.fetches or "not stated"),
            ("use of results", crawler_class.use_of_results or "not stated"),
            ("uses", ",".join(crawler_class.uses) or "not stated"),
            ("addresses", ",".join(crawler_class.addresses) or "not published"),
            ("User-Agent", conduct.user_agent),
            ("robots.txt", f"obeyed as {conduct.robots_token}" if conduct.obeys_robots_txt else "not read"),
            ("host delay", f"{conduct.host_delay_seconds:g} s" + " between pages" * conduct.renders_pages),
            *(
                (f"platform {shared.name}", f"{','.join(shared.domains)} {shared.delay_seconds:g} s")
                for shared in conduct.platforms
            ),
            ("backoff", "on" if conduct.backs_off else "off"),
        ]
        for label, value in lines:
            self.stdout.write(f"  {label}: {value}")
        if conflicts := profiles.list_conflicting_classes(
            crawler_class, CrawlerClass.objects.order_by("name")
        ):
            options = "--robots-token TOKEN" + (" --user-agent TEXT" if crawler_class.user_agent else "")
            names = ", ".join(other.name for other in conflicts)
            self.stdout.write(
                f"  warning: sites cannot tell it from {names}. To give it "
                f"a name of its own: ucap-portal crawler set {crawler_class.name} {options}"
            )


def _get_class(name: str) -> CrawlerClass:
    crawler_class = CrawlerClass.objects.filter(name=name.strip().lower()).first()
    if crawler_class is None:
        raise CommandError(f"There is no class {name}. See `ucap-portal crawler list`.")
    return crawler_class


def _add_profile_options(parser: CommandParser) -> None:
    parser.add_argument(
        "--signature-agent",
        type=str.lower,
        choices=[form.value for form in AgentForm],
        default=SUPPRESS,
        help="the form of that header. A new class sends a string, which Cloudflare needs",
    )
    add_description = parser.add_argument_group(
        "what the bot page says", argument_default=SUPPRESS
    ).add_argument
    add_description("--purpose", metavar="TEXT", help="why it crawls")
    add_description("--fetches", metavar="TEXT", help="what it requests")
    add_description("--use-of-results", metavar="TEXT", help="what happens to what it fetched")
    add_description(
        "--addresses",
        action="append",
        metavar="CIDR,...",
        help='all the ranges that it sends from; "" for none',
    )
    add_description("--user-agent", metavar="TEXT", help="by default, its token and a link to the bot page")
    add_description(
        "--robots-token", metavar="TOKEN", help="its name in robots.txt; by default, such as SearchBot"
    )
    add_promise = parser.add_argument_group("what it promises", argument_default=SUPPRESS).add_argument
    switch = BooleanOptionalAction
    add_promise(
        "--robots-txt", dest="obeys_robots_txt", action=switch, help="read it first (a new class does)"
    )
    add_promise(
        "--uses",
        action="append",
        metavar="USE,...",
        help=f"what it uses content for ({', '.join(Use)}); it skips what a site refuses for all of them",
    )
    add_promise(
        "--user-initiated",
        action=switch,
        help="a person asks for each fetch: exclusions do not stop it, and it has no delays",
    )
    add_promise(
        "--backoff", dest="backs_off", action=switch, help="pause for a failing host (a new class does)"
    )
    add_promise(
        "--renders-pages",
        action=switch,
        help="delays count pages; their images, scripts and styles follow at once",
    )
    add_promise(
        "--host-delay",
        dest="host_delay_seconds",
        type=float,
        metavar="SECONDS",
        help="between the whole class's requests to a host (1 for a new class)",
    )
    add_promise(
        "--platform",
        action="append",
        nargs=3,
        metavar=("NAME", "DOMAIN,...", "SECONDS"),
        help="add or replace a platform, whose hosts share one pace",
    )
    add_promise("--drop-platform", action="append", metavar="NAME", help="remove a platform")
    add_promise("--no-platforms", action="store_true", help="remove all but those given with --platform")


def _profile_from_options(current: CrawlerClass, options: dict[str, Any]) -> dict[str, Any]:
    profile = {name: options[name] for name in profiles.FIELD_CLEANERS if name in options}
    for name in profile.keys() & {"addresses", "uses"}:
        profile[name] = profiles.split_list(",".join(profile[name]))
    if options.keys().isdisjoint(("platform", "drop_platform", "no_platforms")):
        return profile
    platforms = {platform.name.lower(): platform for platform in current.conduct.platforms}
    for name in options.get("drop_platform", ()):
        if not platforms.pop(name.strip().lower(), None):
            raise CommandError(f"This class has no platform {name}. See `ucap-portal crawler list`.")
    if "no_platforms" in options:
        platforms.clear()
    for name, domains, seconds in options.get("platform", ()):
        try:
            delay = float(seconds)
        except ValueError:
            raise CommandError(f"A platform's delay is a number of seconds, not {seconds!r}.") from None
        platforms[" ".join(name.lower().split())] = Platform(name, domains.replace(",", " ").split(), delay)
    return profile | {"platforms": platforms.values()}
