"""`ucap verify`: asks the operator about request ids."""

from datetime import datetime

import click

from ucap.cli import parameters
from ucap.cli.output import Exit, format_row
from ucap.cli.session import Session, online_command, operator_option
from ucap.client.models import Observed, Verdict

NO_PROOF = "Anyone can copy an id. Only a valid signature shows that a request you saw was the operator's."
MEANINGS = {
    "verified": "the operator sent a request like this",
    "mismatch": "the operator used the id, but for a request that differs",
    "withheld": "the operator used the id before you enrolled; the exact URL and time unlock its record",
    "expired": "the operator used the id, but no longer has the record",
    "not_found": "the operator has no such request to a site of yours",
    "matched": "has no id, but the operator sent a request with this time, path and address: a weaker match",
    "unmatched": "has no id, and is like no request that the operator sent to your sites",
    "not_checked": "could be the operator's: another site or time, or too many misses today",
    "invalid_id": "has an id that no crawler sends, so it is an impostor's",
    "other_operator": "names an operator that was not asked",
}
MAY_BE_MISSING = "the operator may lack a record of it"
SUSPECT = ("mismatch", "not_found", "invalid_id")


@click.command(short_help="Ask an operator about request ids.")
@click.argument("request_ids", nargs=-1, required=True, type=parameters.parse_uuid, metavar="ID...")
@operator_option
@click.option(
    "--url",
    type=parameters.parse_url_or_path,
    metavar="URL",
    help="Compare this URL, or path and query, with the record.",
)
@click.option("--method", help="Compare this method.")
@click.option(
    "--time",
    "timestamp",
    type=parameters.parse_time,
    metavar="TIME",
    help="Compare this time, with its zone.",
)
@click.option("--ip", type=parameters.parse_address, metavar="ADDRESS", help="Compare this source address.")
@online_command
def verify(
    session: Session,
    request_ids: tuple[str, ...],
    operator: str | None,
    url: str | None,
    method: str | None,
    timestamp: datetime | None,
    ip: str | None,
) -> Exit:
    """Ask the operator whether it sent the requests with these Crawler-Request-IDs.

    Exits 1 if one is unknown to it, or differs from what you give.
    """
    verdicts = {request_id: Verdict(request_id, "not_found") for request_id in request_ids}
    for client in session.clients(operator):
        unknown = [key for key, verdict in verdicts.items() if verdict.result == "not_found"]
        observed = (Observed(key, method, url, ip, timestamp) for key in unknown)
        verdicts.update(zip(unknown, client.verify(observed), strict=True))
    for verdict in verdicts.values():
        differences = verdict.mismatches and f"in {', '.join(verdict.mismatches)}"
        caveat = verdict.records_may_be_missing and f"({MAY_BE_MISSING})"
        lines = [
            format_row(
                verdict.request_uuid,
                f"{verdict.result}: {MEANINGS.get(verdict.result, '')} {differences or caveat or ''}".strip(),
            )
        ]
        if record := verdict.record:
            lines.append(
                "  "
                + format_row(record.timestamp, record.source_ip, record.method, record.url, record.status)
            )
        session.out.result(verdict, *lines)
    session.out.print_note(NO_PROOF)
    return Exit.NO if any(verdict.result in SUSPECT for verdict in verdicts.values()) else Exit.OK
