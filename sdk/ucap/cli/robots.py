"""`ucap refresh-robots`: has a site's robots.txt read again."""

import click

from ucap.cli import parameters
from ucap.cli.session import Session, call_first_authorized, online_command, operator_option
from ucap.urls import Target


@click.command("refresh-robots", short_help="Have your robots.txt read again now.")
@click.argument("site", type=parameters.parse_site)
@operator_option
@click.option("--domain", is_flag=True, help="For every host under the domain. Needs `enroll --domain`.")
@online_command
def refresh_robots(session: Session, site: Target, operator: str | None, domain: bool) -> None:
    """Ask an operator's crawlers to read the robots.txt of SITE again, before they next request a page."""
    origin = f"*.{site.host}" if domain else site.origin
    call_first_authorized(session.clients(operator), lambda client: client.refresh_robots(origin))
    session.out.result(
        {"origin": origin},
        f"The crawlers will read the robots.txt of {origin} again before their next request.",
    )
