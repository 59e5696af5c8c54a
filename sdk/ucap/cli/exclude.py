"""`ucap exclude`: creates, lists, shows, changes and revokes exclusions and limits."""

import time

import click

from ucap.cli import parameters
from ucap.cli.output import Exit, format_row, format_time
from ucap.cli.session import Session, call_first_authorized, online_command, operator_option
from ucap.client import Client
from ucap.client.models import Exclusion
from ucap.patterns import has_wildcards
from ucap.urls import Target

_IN_PROGRESS = ("pending", "revoking")


@click.command(short_help="Ask an operator to stop crawling, or to slow down.")
@click.argument("url", required=False, type=parameters.parse_site)
@operator_option
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Slow down to N requests a minute.")
@click.option("--pattern", help="Cover only what matches this, such as '/*.pdf$' or '/*?*sort='.")
@click.option("--domain", is_flag=True, help="Cover every host under the domain. Needs `enroll --domain`.")
@click.option("--for", "duration", help="`indefinite` (the default), or ISO 8601, such as P30D.")
@click.option("--crawler", help="`all` (the default), or the name of one of the operator's crawlers.")
@click.option("--reason", default="site_owner_request", help="What to tell the operator.")
@click.option(
    "--wait", type=click.FloatRange(0), metavar="SECONDS", help="Wait until it takes effect, or exit 4."
)
@click.option("--list", "list_all", is_flag=True, help="List the exclusions and limits on your sites.")
@click.option("--show", type=parameters.parse_uuid, metavar="EXCLUSION", help="Show one.")
@click.option(
    "--extend",
    type=parameters.parse_uuid,
    metavar="EXCLUSION",
    help="Make one last longer (--for), or cover more (URL, --domain, --crawler all).",
)
@click.option(
    "--replace",
    type=parameters.parse_uuid,
    metavar="EXCLUSION",
    help="Change one to --limit N or, without that, to a stop.",
)
@click.option("--revoke", type=parameters.parse_uuid, metavar="EXCLUSION", help="Let the crawler back in.")
@online_command
def exclude(
    session: Session,
    url: Target | None,
    operator: str | None,
    limit: int | None,
    pattern: str | None,
    domain: bool,
    duration: str | None,
    crawler: str | None,
    reason: str,
    wait: float | None,
    list_all: bool,
    show: str | None,
    extend: str | None,
    replace: str | None,
    revoke: str | None,
) -> Exit:
    """Ask an operator to stop crawling a site, or to slow down there.

    If URL has a path, this covers all that is under it. With * or a final $, it is a robots.txt pattern.

    This binds only that operator. Keep your robots.txt and your own access controls.
    """
    if sum(map(bool, (url or extend, list_all, show, replace, revoke))) != 1:
        raise click.UsageError("Give a URL, or one of --list, --show, --extend, --replace and --revoke.")
    pattern = _choose_pattern(url, pattern, domain=domain)
    if extend and (limit or pattern):
        raise click.UsageError("--extend takes no rate or pattern. To change the rate, use --replace.")
    if replace and (domain or duration or crawler):
        raise click.UsageError("--replace changes only the rate. For the rest, use --extend.")
    if limit and not (url or replace):
        raise click.UsageError("--limit needs a URL, or --replace.")
    has_query = bool(url and not domain and not pattern and "?" in url.request_target)
    if url and has_query and not url.path:
        raise click.UsageError(f"For a query, use --pattern. To exclude the whole site, give {url.origin}.")
    clients = session.clients(operator)
    if list_all:
        exclusions = (found for client in clients for found in client.exclusions())
        session.out.results(
            ((found, _format_exclusion(found)) for found in exclusions), "There are no exclusions."
        )
        return Exit.OK

    def send_request(client: Client) -> Exclusion:
        path = url.path if url and not (domain or pattern) else None
        if extend:
            return client.extend_exclusion(
                extend,
                duration=duration,
                origin=url.origin if url else None,
                path=path,
                domain=domain,
                crawler_class=crawler,
            )
        if replace:
            return client.replace_exclusion(replace, requests_per_minute=limit)
        if not url:
            return client.revoke_exclusion(revoke) if revoke else client.get_exclusion(str(show))
        return client.exclude(
            url.origin,
            path=path,
            pattern=pattern,
            domain=domain,
            requests_per_minute=limit,
            duration=duration or "indefinite",
            crawler_class=crawler or "all",
            reason=reason,
        )

    client, found = call_first_authorized(clients, lambda client: (client, send_request(client)))
    deadline, pause = time.monotonic() + (wait or 0), 0.2
    while found.status in _IN_PROGRESS and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause := pause * 1.5, left, 5))
        found = client.get_exclusion(found.exclusion_uuid)
    verb = "slow" if found.action == "limit" else "stop"
    notes = [
        found.rejection_reason,
        has_query and "It covers that path with any query, or none. See also --pattern.",
        found.breach_check == "none" and "Records have no query values, so breaches cannot be found.",
        url and _describe_www(url.host, domain=domain),
        url and limit and not domain and "The same limit with and without www counts both names together.",
        url and limit and "Any stricter limit or exclusion still holds. To allow more, use --replace.",
        found.not_covered and f"It does not {verb} these crawlers: {', '.join(found.not_covered)}.",
        found.status == "pending"
        and f"It holds once it is active: `ucap exclude --show {found.exclusion_uuid}`.",
    ]
    session.out.result(found, _format_exclusion(found), *(note for note in notes if isinstance(note, str)))
    if found.status == "rejected":
        return Exit.NO
    return Exit.PENDING if wait is not None and found.status in _IN_PROGRESS else Exit.OK


def _choose_pattern(url: Target | None, pattern: str | None, *, domain: bool) -> str | None:
    """Return the pattern that was given as an option, or as part of the URL."""
    if pattern and (not url or url.request_target != "/"):
        raise click.UsageError("With --pattern, give the site without a path.")
    if url and has_wildcards(url.request_target):
        pattern = url.request_target
    if pattern and domain:
        raise click.UsageError("A pattern is for one site, so it cannot go with --domain.")
    return pattern


def _describe_www(host: str, *, domain: bool) -> str | None:
    """Return a note on the other name that a site's owner may expect the exclusion to cover."""
    if host.startswith("www."):
        return f"It does not cover {host.removeprefix('www.')}, which needs one of its own."
    return (
        None if domain else f"It covers only {host}. Any other name, such as www, needs its own, or --domain."
    )


def _format_exclusion(found: Exclusion) -> str:
    place = f"{found.origin or ''}{found.scope.get('path') or found.scope.get('pattern') or ''}"
    subdomains = found.scope.get("type") == "domain" and "and its subdomains"
    return format_row(
        found.exclusion_uuid,
        found.status,
        found.end_reason == "expired" and "(its time ran out)",
        found.end_reason == "replaced" and f"(replaced by {found.replaced_by})",
        place,
        subdomains,
        found.action == "limit" and f"limited to {found.requests_per_minute} a minute",
        found.expires_at and f"until {format_time(found.expires_at)}",
    )
