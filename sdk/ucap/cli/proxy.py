"""`ucap proxy` and `ucap run`: put a crawler in any language under UCAP."""

import logging
import os
import signal
import ssl
from collections.abc import Callable, Sequence
from ipaddress import ip_network
from pathlib import Path
from typing import Any

import click
import httpcore

from ucap.cli import parameters
from ucap.cli.output import Exit, escape_unprintable
from ucap.crawler.crawler import Crawler
from ucap.crawler.errors import CrawlerError

TOKEN_VARIABLE = "UCAP_FLEET_TOKEN"  # noqa: S105
PASSWORD_VARIABLE = "UCAP_PROXY_PASSWORD"  # noqa: S105
MAX_WAIT = 60.0

logger = logging.getLogger("ucap.proxy")


class _UserPath(click.Path):
    """Expands `~`, which a shell leaves as it is in `--option=~/path` and in a quoted variable."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111 (Path's can raise.)


_FOLDER = _UserPath(file_okay=False, path_type=Path)
_FILE = _UserPath(exists=True, dir_okay=False)
_OPTIONS: list[tuple[str, str, dict[str, Any]]] = [
    ("--portal", "UCAP_PORTAL_URL", {"required": True, "metavar": "URL", "help": "Your portal."}),
    (
        "--spool-dir",
        "UCAP_SPOOL_DIR",
        {"type": _FOLDER, "help": "Where records wait. By default, ~/.local/state/ucap/spool."},
    ),
    (
        "--ca-dir",
        "UCAP_CA_DIR",
        {"type": _FOLDER, "help": "Where the CA is kept. By default, ~/.local/state/ucap/ca."},
    ),
    ("--job", "UCAP_JOB", {"metavar": "NAME", "help": "The job of requests that have no proxy user name."}),
    (
        "--source-ip",
        "UCAP_SOURCE_IP",
        {
            "type": parameters.parse_address,
            "metavar": "IP",
            "help": "The address that sites see, behind NAT or a proxy.",
        },
    ),
    (
        "--upstream-proxy",
        "UCAP_UPSTREAM_PROXY",
        {"metavar": "URL", "help": "Send everything through this proxy."},
    ),
    (
        "--upstream-ca",
        "UCAP_UPSTREAM_CA",
        {"type": _FILE, "help": "More TLS roots, for sites and the upstream proxy."},
    ),
    ("--portal-ca", "UCAP_PORTAL_CA", {"type": _FILE, "help": "More TLS roots, for the portal."}),
    (
        "--allow-network",
        "UCAP_ALLOW_NETWORK",
        {
            "type": parameters.parse_networks,
            "multiple": True,
            "metavar": "CIDR",
            "help": "A private range that may be crawled. Repeat it for more.",
        },
    ),
    (
        "--sign-header",
        "UCAP_SIGN_HEADER",
        {"multiple": True, "metavar": "NAME", "help": "Also sign this request header. Repeat it for more."},
    ),
    (
        "--max-wait",
        "UCAP_MAX_WAIT",
        {
            "type": click.FloatRange(min=0),
            "default": MAX_WAIT,
            "show_default": True,
            "metavar": "SECONDS",
            "help": "Answer 503 to a request that would wait longer for its turn or the portal.",
        },
    ),
]


def _proxy_options(listen: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def add_options(command: Callable[..., None]) -> Callable[..., None]:
        click.option(
            "--listen",
            type=parameters.parse_listen_address,
            default=listen,
            show_default=True,
            metavar="HOST:PORT",
        )(command)
        for name, variable, settings in reversed(_OPTIONS):
            click.option(name, envvar=variable, show_envvar=True, **settings)(command)
        return command

    return add_options


@click.command(short_help="Sign, check and record any crawler's requests, as its HTTP proxy.")
@_proxy_options(listen="127.0.0.1:8080")
def proxy(**options: Any) -> None:
    """Run an HTTP proxy that checks, paces, signs and records each request.

    Put the fleet token in UCAP_FLEET_TOKEN. Clients must trust ca.pem in the CA folder. To listen beyond
    loopback, set UCAP_PROXY_PASSWORD. A client's proxy user name is recorded as the job.
    """
    _run_and_exit((), **options)


@click.command(
    short_help="Run a crawler through a signing proxy of its own.",
    context_settings={"allow_interspersed_args": False},
)
@_proxy_options(listen="127.0.0.1:0")
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(command: Sequence[str], **options: Any) -> None:
    """Run COMMAND with its requests checked, paced, signed and recorded, and exit with its status.

    Put the fleet token in UCAP_FLEET_TOKEN. COMMAND does not get it.

    \b
    For example:
      ucap run --portal https://bots.example.net -- wget --mirror https://example.org/
    """
    _run_and_exit(command, **options)


def _run_and_exit(command: Sequence[str], *, listen: tuple[str, int], **options: Any) -> None:
    try:  # These are imported late, because they need the extra.
        import uvloop

        from ucap.proxy import commands
        from ucap.proxy.certificates import Authority, AuthorityError
        from ucap.proxy.dialer import Dialer, UpstreamProxy
        from ucap.proxy.server import Proxy, check_listen_host
    except ModuleNotFoundError as error:
        raise click.UsageError(f"{error.name} is missing. Install the SDK with its `proxy` extra.") from None

    password = os.environ.get(PASSWORD_VARIABLE, "").strip() or None
    if password and not password.isascii():  # requests sends Latin-1, and most other clients UTF-8.
        raise click.UsageError(f"{PASSWORD_VARIABLE} must be ASCII. Clients differ on other letters.")
    try:
        upstream = UpstreamProxy.parse(options["upstream_proxy"]) if options["upstream_proxy"] else None
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--upstream-proxy") from None
    networks = [ip_network(network) for group in options["allow_network"] for network in group]
    dialer = Dialer(
        _create_ssl_context(options["upstream_ca"]),
        networks,
        upstream,
        http2_ssl_context=_create_ssl_context(options["upstream_ca"], ["h2", "http/1.1"]),
    )
    _log_to_standard_error()
    if command and not upstream and (os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")):
        logger.warning(
            "Sites are not reached through your HTTPS_PROXY. For that, give it as --upstream-proxy."
        )
    try:
        check_listen_host(listen[0], password)
        crawler = _build_crawler(options)
        authority = Authority(options["ca_dir"] or _get_state_folder() / "ca")
        with crawler:
            server = Proxy(crawler, authority, dialer, password)
            status = uvloop.run(
                commands.run(server, *listen, command, options["job"])
                if command
                else commands.serve(server, *listen)
            )
    except (AuthorityError, CrawlerError, OSError) as error:
        click.echo(f"Error: {escape_unprintable(str(error))}", err=True)
        status = Exit.FAILED
    except KeyboardInterrupt:  # Click would exit with 1, which reads as the command's own failure.
        status = 128 + signal.SIGINT
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    click.get_current_context().exit(status)


def _build_crawler(options: dict[str, Any]) -> Crawler:
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise click.UsageError(
            f"Put the fleet token in {TOKEN_VARIABLE}. `ucap-portal crawler add` prints it."
        )
    return Crawler(
        options["portal"],
        token,
        spool_dir=options["spool_dir"] or _get_state_folder() / "spool",
        job=options["job"],
        source_ip=options["source_ip"],
        ssl_context=_create_ssl_context(options["portal_ca"]) if options["portal_ca"] else None,
        signed_headers=options["sign_header"],
        max_portal_wait=options["max_wait"],
        max_host_wait=options["max_wait"],
    )


def _get_state_folder() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "ucap"


def _create_ssl_context(more_roots: str | None, protocols: Sequence[str] = ("http/1.1",)) -> ssl.SSLContext:
    context = httpcore.default_ssl_context()
    context.set_alpn_protocols(protocols)
    try:
        if more_roots:
            context.load_verify_locations(more_roots)
    except ssl.SSLError:
        raise click.UsageError(f"{more_roots} holds no PEM certificates.") from None
    return context


def _log_to_standard_error() -> None:
    logging.basicConfig(format="ucap: %(message)s")
    logging.getLogger("ucap").setLevel(logging.INFO)
