"""`ucap verify-server`: verifies signatures for a web server."""

import logging
import socket
import sys
from typing import Any

import click

from ucap.cli import parameters
from ucap.cli.output import Exit
from ucap.cli.session import network_options, pop_fetcher_options
from ucap.origin.forward_auth import ForwardAuth
from ucap.origin.verifier import Verifier

# Web servers reuse an idle connection for up to two minutes, and must be the ones to close it.
_KEEP_ALIVE_SECONDS = 150


@click.command("verify-server", short_help="Verify crawlers' signatures for nginx, Caddy or Traefik.")
@click.option(
    "--listen",
    type=parameters.parse_listen_address,
    default="127.0.0.1:8089",
    show_default=True,
    metavar="HOST:PORT",
)
@click.option(
    "--origin",
    "origins",
    type=lambda text: parameters.parse_site(text).url,
    multiple=True,
    metavar="SITE",
    help="A site that you serve. Repeat it for more. A request signed for any other then fails.",
)
@network_options
def verify_server(listen: tuple[str, int], origins: tuple[str, ...], **options: Any) -> None:
    """Answer nginx's auth_request, or Caddy's or Traefik's forward auth, with who signed each request.

    /check always answers 200, with the result in the Ucap-Outcome header. /require answers 403 unless the
    request is verified. Each signed request is logged on standard output, as `ucap logs check` reads it.
    """
    import uvicorn  # Only here, since it would slow every other command's start.

    try:
        verifier = Verifier(public_origin=origins, **pop_fetcher_options(options))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--origin") from None
    host, port = listen
    try:
        listener = socket.create_server(listen, family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        click.echo(f"Error: cannot listen on port {port} of {host}: {error.strerror}", err=True)
        sys.exit(Exit.FAILED)
    log = logging.getLogger("ucap.requests")
    log.addHandler(logging.StreamHandler(sys.stdout))
    log.setLevel(logging.INFO)
    click.echo(f"Verifying on port {listener.getsockname()[1]} of {host}.", err=True)
    config = uvicorn.Config(
        ForwardAuth(verifier),
        interface="asgi3",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        access_log=False,
        log_level="error",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
    )
    uvicorn.Server(config).run([listener])
