"""What every command shares: common options, API clients and error handling."""

import functools
import os
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import click
import httpcore

from ucap.cli import credentials, parameters
from ucap.cli.output import Exit, Output, escape_unprintable, format_time
from ucap.client import APIError, Client, ClientError, Discovery, Service
from ucap.client.discovery import parse_operator
from ucap.fetch import Fetcher
from ucap.logs import LogError

TOKEN_VARIABLE = "UCAP_TOKEN"  # noqa: S105
WARN_SECONDS = 21 * 86_400

Result = TypeVar("Result")
Command = Callable[..., Exit | None]

operator_option = click.option(
    "--operator",
    "-o",
    envvar="UCAP_OPERATOR",
    show_envvar=True,
    metavar="URL",
    help="The crawler's operator. Needed only if you have enrolled with several.",
)

_NETWORK_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    (
        "--ca-bundle",
        "UCAP_CA_BUNDLE",
        {"type": click.Path(exists=True, dir_okay=False), "help": "More TLS roots."},
    ),
    (
        "--trusted-networks",
        "UCAP_TRUSTED_NETWORKS",
        {
            "type": parameters.parse_networks,
            "metavar": "CIDR,...",
            "help": "Private ranges that may be fetched.",
        },
    ),
    (
        "--dns-resolvers",
        "UCAP_DNS_RESOLVERS",
        {
            "type": parameters.parse_resolvers,
            "metavar": "IP:PORT,...",
            "help": "Name servers, if not the system's.",
        },
    ),
]


@dataclass
class Session:
    """One run of a command that uses the network."""

    out: Output
    fetcher: Fetcher

    def origin(self, operator: str) -> str:
        """Return an operator's origin, refusing plain HTTP unless `--local` was given."""
        origin = parse_operator(operator)
        if origin.startswith("http://") and not self.fetcher.local:
            raise ClientError(
                f"{origin} is plain HTTP. Use https://, or --local for a trial portal on loopback."
            )
        return origin

    def discover(self, operator: str) -> Service:
        return Discovery(self.fetcher).discover(self.origin(operator))

    def only_operator(self, operator: str | None) -> str:
        """Return the chosen operator or the only saved one, or raise a usage error."""
        if len(known := self.operators(operator)) > 1:
            raise click.UsageError(f"Choose an --operator: {', '.join(known)}.")
        return known[0]

    def operators(self, operator: str | None) -> list[str]:
        """Return the chosen operator, or else every operator that has a saved token."""
        if not operator and os.environ.get(TOKEN_VARIABLE):
            raise click.UsageError(f"Say whose token {TOKEN_VARIABLE} is, with --operator or UCAP_OPERATOR.")
        if not (known := [operator] if operator else credentials.list_operators()):
            raise ClientError("You have not enrolled with any operator. Start with `ucap enroll --help`.")
        return known

    def clients(self, operator: str | None) -> list[Client]:
        """Return a client for each of the operator's tokens.

        There are several if sites were enrolled at the same time.
        """
        service = self.discover(self.only_operator(operator))
        if token := os.environ.get(TOKEN_VARIABLE):
            return [Client(service, token)]
        if not (tokens := credentials.load_account(service).tokens):
            raise ClientError(f"You have not enrolled with {service.operator}. See `ucap enroll --help`.")
        for saved in tokens:
            if saved.expires_at and 0 < saved.expires_at.timestamp() - time.time() < WARN_SECONDS:
                self.out.print_note(
                    f"A token ends at {format_time(saved.expires_at)}. Run `ucap token rotate`."
                )
        return [Client(service, saved.access_token) for saved in tokens]


def call_first_authorized(clients: Sequence[Client], call: Callable[[Client], Result]) -> Result:
    """Try the call with each client, and return the result of the first whose token covers it."""
    for client in clients[:-1]:
        try:
            return call(client)
        except APIError as error:
            if error.status not in (401, 403, 404):
                raise
    return call(clients[-1])


def offline_command(command: Command) -> Callable[..., None]:
    """Add `--json` to a command, pass it an `Output`, and turn its errors into a message and exit code."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
    @functools.wraps(command)
    def run(as_json: bool, **options: Any) -> None:
        out = Output(as_json)
        try:
            code = command(out, **options)
        except BrokenPipeError:
            raise
        except (ClientError, LogError, OSError) as error:
            api_details = {"status": error.status, "code": error.code} if isinstance(error, APIError) else {}
            out.result({"error": escape_unprintable(str(error)), **api_details})
            out.print_note(f"Error: {error}")
            code = Exit.FAILED
        click.get_current_context().exit(code or Exit.OK)

    return run


def online_command(command: Command) -> Callable[..., None]:
    """Do what `offline_command` does, but add the network options too, and pass a `Session`."""

    @functools.wraps(command)
    def run(out: Output, local: bool, **options: Any) -> Exit | None:
        fetcher = Fetcher(**pop_fetcher_options(options), local=local)
        return command(Session(out, fetcher), **options)

    add_local = click.option(
        "--local",
        envvar="UCAP_LOCAL",
        show_envvar=True,
        is_flag=True,
        help="Allow a trial portal on loopback, even over plain HTTP.",
    )
    return offline_command(add_local(network_options(run)))


def network_options(command: Command) -> Command:
    """Add the options that `pop_fetcher_options` reads."""
    for name, variable, settings in reversed(_NETWORK_OPTIONS):
        click.option(name, envvar=variable, show_envvar=True, **settings)(command)
    return command


def pop_fetcher_options(options: dict[str, Any]) -> dict[str, Any]:
    """Take the network options out, and return them as arguments for a `Fetcher` or `Verifier`."""
    ca_bundle = options.pop("ca_bundle")
    return {
        "nameservers": options.pop("dns_resolvers") or (),
        "trusted_networks": options.pop("trusted_networks") or (),
        "ssl_context": _create_ssl_context(ca_bundle) if ca_bundle else None,
    }


def _create_ssl_context(path: str) -> ssl.SSLContext:
    context = httpcore.default_ssl_context()
    try:
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise click.UsageError(f"--ca-bundle: {path} holds no PEM certificates.") from None
    return context
