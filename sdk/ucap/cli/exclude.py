"""`ucap exclude`: creates, lists, shows and revokes exclusions."""

import time

import click

from ucap.cli import parameters
from ucap.cli.output import Exit, format_row, format_time
from ucap.cli.session import Session, call_first_authorized, online_command, operator_option
from ucap.client import Client
from ucap.client.models import Exclusion
from ucap.urls import Target

_IN_PROGRESS = ("pending", "revoking")


@click.command(short_help="Ask an operator to stop crawling.")
@click.argument("url", required=False, type=parameters.parse_site)
@operator_option
@click.option("--domain", is_flag=True, help="Exclude every host under the domain. Needs `enroll --domain`.")
@click.option("--for", "duration", default="indefinite", show_default=True, help="Or ISO 8601, such as P30D.")
@click.option(
    "--crawler", default="all", show_default=True, help="Or the name of one of the operator's crawlers."
)
@click.option("--reason", default="site_owner_request", help="What to tell the operator.")
@click.option(
    "--wait", type=click.FloatRange(0), metavar="SECONDS", help="Wait until it takes effect, or exit 4."
)
@click.option("--list", "list_all", is_flag=True, help="List the exclusions on your sites.")
@click.option("--show", type=parameters.parse_uuid, metavar="EXCLUSION", help="Show one.")
@click.option("--revoke", type=parameters.parse_uuid, metavar="EXCLUSION", help="Let the crawler back in.")
@online_command
def exclude(
    session: Session,
    url: Target | None,
    operator: str | None,
    domain: bool,
    duration: str,
    crawler: str,
    reason: str,
    wait: float | None,
    list_all: bool,
    show: str | None,
    revoke: str | None,
) -> Exit:
    """Ask an operator to stop crawling a site or, if URL has a path, all that is under that path.

    This binds only that operator. Keep your robots.txt and your own access controls.
    """
    if sum(map(bool, (url, list_all, show, revoke))) != 1:
        raise click.UsageError("Give a URL, or one of --list, --show and --revoke.")
    has_query = bool(url and not domain and "?" in url.request_target)
    if url and has_query and not url.path:
        raise click.UsageError(f"An exclusion has no query. To exclude the whole site, give {url.origin}.")
    clients = session.clients(operator)
    if list_all:
        exclusions = (found for client in clients for found in client.exclusions())
        session.out.results(
            ((found, _format_exclusion(found)) for found in exclusions), "There are no exclusions."
        )
        return Exit.OK

    def send_request(client: Client) -> Exclusion:
        if not url:
            return client.revoke_exclusion(revoke) if revoke else client.get_exclusion(str(show))
        path = None if domain else url.path
        return client.exclude(
            url.origin, path=path, domain=domain, duration=duration, crawler_class=crawler, reason=reason
        )

    client, found = call_first_authorized(clients, lambda client: (client, send_request(client)))
    deadline, pause = time.monotonic() + (wait or 0), 0.2
    while found.status in _IN_PROGRESS and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause := pause * 1.5, left, 5))
        found = client.get_exclusion(found.exclusion_uuid)
    notes = [
        found.rejection_reason,
        has_query and "It covers that path with any query, or none.",
        url and _describe_www(url.host, domain=domain),
        found.not_covered and f"It does not stop these crawlers: {', '.join(found.not_covered)}.",
        found.status == "pending"
        and f"It holds once it is active: `ucap exclude --show {found.exclusion_uuid}`.",
    ]
    session.out.result(found, _format_exclusion(found), *(note for note in notes if isinstance(note, str)))
    if found.status == "rejected":
        return Exit.NO
    return Exit.PENDING if wait is not None and found.status in _IN_PROGRESS else Exit.OK


def _describe_www(host: str, *, domain: bool) -> str | None:
    """Return a note on the other name that a site's owner may expect the exclusion to cover."""
    if host.startswith("www."):
        return f"It does not cover {host.removeprefix('www.')}, which needs an exclusion of its own."
    return (
        None if domain else f"It covers only {host}. Any other name, such as www, needs its own, or --domain."
    )


def _format_exclusion(found: Exclusion) -> str:
    place = f"{found.origin or ''}{found.scope.get('path') or ''}"
    subdomains = found.scope.get("type") == "domain" and "and its subdomains"
    return format_row(
        found.exclusion_uuid,
        found.status,
        found.end_reason == "expired" and "(its time ran out)",
        place,
        subdomains,
        found.expires_at and f"until {format_time(found.expires_at)}",
    )
