"""`ucap report`: files abuse reports and follows them."""

from datetime import datetime

import click
from msgspec import structs

from ucap.cli import parameters
from ucap.cli.output import format_row
from ucap.cli.session import Session, call_first_authorized, online_command, operator_option
from ucap.client import Client
from ucap.client.models import Report
from ucap.urls import Target

TYPES = (
    "suspected_unauthorized_security_scan",
    "excessive_rate",
    "robots_txt_violation",
    "exclusion_violation",
    "unauthorized_content_use",
    "impersonation",
    "other",
)


@click.command(epilog="\b\nTypes:\n" + "\n".join(f"  {name}" for name in TYPES))
@click.argument("request_ids", nargs=-1, type=parameters.parse_uuid, metavar="[ID]...")
@operator_option
@click.option("--type", "report_type", metavar="TYPE", help="What went wrong: see below.")
@click.option("--message", "-m", help="What you want to tell the operator's staff.")
@click.option(
    "--origin", type=parameters.parse_site, metavar="SITE", help="Without ids: the site that was visited."
)
@click.option(
    "--since",
    type=parameters.parse_period_start,
    metavar="TIME",
    help="Without ids: when it began. A UTC date, or a time with its zone.",
)
@click.option(
    "--until",
    type=parameters.parse_period_end,
    metavar="TIME",
    help="When it ended, if it has. A date includes that day.",
)
@click.option("--list", "list_all", is_flag=True, help="List your reports.")
@click.option("--show", type=parameters.parse_uuid, metavar="REPORT", help="Show a report and its history.")
@click.option("--reply", type=parameters.parse_uuid, metavar="REPORT", help="Add --message to a report.")
@online_command
def report(
    session: Session,
    request_ids: tuple[str, ...],
    operator: str | None,
    report_type: str | None,
    message: str | None,
    origin: Target | None,
    since: datetime | None,
    until: datetime | None,
    list_all: bool,
    show: str | None,
    reply: str | None,
) -> None:
    """Report requests to their operator, or follow a report."""
    is_new = bool(request_ids or origin or report_type)
    if sum(map(bool, (is_new, list_all, show, reply))) != 1:
        raise click.UsageError("Give request ids and --type, or one of --list, --show and --reply.")
    if is_new and not (report_type and (request_ids or (origin and since))):
        raise click.UsageError("A report needs --type, and either request ids or --origin and --since.")
    if bool(message) != bool(reply) and not is_new:
        raise click.UsageError("--reply and --message go together.")
    clients = session.clients(operator)

    def create_report(client: Client) -> Report:
        kind = str(report_type).strip().lower().replace("-", "_")
        site = origin.origin if origin else None
        return client.report(kind, request_ids, message=message, origin=site, since=since, until=until)

    if list_all:
        reports = (found for client in clients for found in client.reports())
        session.out.results(
            ((found, _format_report(found)) for found in reports), "You have made no reports."
        )
    elif case := show or reply:
        client, found = call_first_authorized(clients, lambda client: (client, client.get_report(case)))
        if message:
            client.send_message(case, message)
            found = client.get_report(case)
        history = list(client.history(case))
        events = ("  " + format_row(event.created_at, event.status, event.message) for event in history)
        session.out.result(structs.asdict(found) | {"history": history}, _format_report(found), *events)
    else:
        found = call_first_authorized(clients, create_report)
        session.out.result(
            found, _format_report(found), f"Follow it with `ucap report --show {found.report_uuid}`."
        )


def _format_report(found: Report) -> str:
    return format_row(found.report_uuid, found.status, found.type, found.created_at)
