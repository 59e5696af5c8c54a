"""`ucap logs`: reads a web server's log, and checks it with the operators."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

import click
from msgspec import structs

from ucap.cli import parameters
from ucap.cli.output import Exit, Output, format_row
from ucap.cli.session import Session, offline_command, online_command
from ucap.cli.verify import MAY_BE_MISSING, MEANINGS, NO_PROOF, SUSPECT
from ucap.client import Finding, check_entries
from ucap.client.log_check import NOT_CHECKED, UNMATCHED
from ucap.logs import Entry, LogReader

_SHOWN_FIELDS = ("request_uuid", "method", "host", "target", "source_ip", "timestamp", "status")
_NO_ENTRIES_MESSAGE = (
    "No line has a Crawler-Request-ID. Either no such crawler came, or the server does not log that header. "
    "If it is logged under a name of your own, give --id-field. "
    "To find lines without one, give --user-agent with the name that the crawler's User-Agent has."
)

# The command opens the files itself, so that a failure gets the right exit code and JSON output.
files_argument = click.argument(
    "paths", metavar="FILE...", nargs=-1, required=True, type=click.Path(readable=False, allow_dash=True)
)
_READING_OPTIONS = (
    click.option(
        "--id-field",
        metavar="NAME|NUMBER",
        help="The key or column that holds the id or, in a combined log, its place after the user agent.",
    ),
    click.option(
        "--user-agent",
        "user_agents",
        multiple=True,
        metavar="NAME",
        help="Also take lines without an id whose User-Agent has this name, such as ExampleBot.",
    ),
    click.option(
        "--time-zone",
        "zone",
        type=parameters.parse_zone,
        metavar="ZONE",
        help="The zone of times that name none.",
    ),
    click.option("--day-first/--month-first", default=None, help="How to read a date such as 01/02/2027."),
    click.option(
        "--log-format",
        metavar="LINE",
        help="For a format of your own: the log_format line of nginx, or the LogFormat line of Apache.",
    ),
)

Command = TypeVar("Command", bound=Callable[..., Any])


def reading_options(command: Command) -> Command:
    """Add the options that are passed on to `LogReader`, under the names of its arguments."""
    for option in reversed(_READING_OPTIONS):
        command = option(command)
    return command


@click.group()
def logs() -> None:
    """Read an access log, and check the crawlers' requests in it.

    A FILE comes from a web server, a load balancer, a CDN or a firewall, or is a CSV export or a list of
    ids. It may be compressed (gzip, bzip2, xz, Zstandard), a zip or tar archive, or - for standard input.
    """


@logs.command(short_help="List the requests with an id, offline.")
@files_argument
@reading_options
@offline_command
def parse(out: Output, paths: tuple[str, ...], **reading: Any) -> None:
    """List the requests in FILE that have a Crawler-Request-ID. Nothing is sent anywhere."""
    _measure_files(paths)
    reader = LogReader(_open_files(paths), **reading)
    out.results((_describe_entry(out, entry) for entry in reader), _NO_ENTRIES_MESSAGE)
    _print_skipped(out, reader)


@logs.command(short_help="Compare those requests with the operators' records.")
@files_argument
@click.option("--operator", "-o", envvar="UCAP_OPERATOR", metavar="URL", help="Ask only this operator.")
@reading_options
@click.option("--behind-proxy", is_flag=True, help="The log has a CDN's addresses, so do not compare them.")
@online_command
def check(
    session: Session, paths: tuple[str, ...], operator: str | None, behind_proxy: bool, **reading: Any
) -> Exit:
    """Ask the operators that you have enrolled with about each crawler request in FILE.

    An operator gets only the lines that name it or whose id it knows and, if it is the only one asked, those
    without an id. Of these it gets only the method, target, address and time. Prints the lines that need a
    look, or with --json all of them, and then a summary.
    Exits 1 if a request is unknown to the operator or differs from its record.
    """
    size = _measure_files(paths)
    out, reader = session.out, LogReader(_open_files(paths), **reading)
    clients = [client for name in session.operators(operator) for client in session.clients(name)]
    results: Counter[str] = Counter()
    repeated = only_address = 0
    shows_bar = bool(size) and sys.stderr.isatty()
    with click.progressbar(length=size, label="Checking", file=sys.stderr, hidden=not shows_bar) as bar:

        def entries() -> Iterator[Entry]:
            for block in reader.blocks():
                yield from block
                bar.update(reader.bytes_read - bar.pos)

        for finding in check_entries(entries(), clients, behind_proxy=behind_proxy):
            results[finding.result] += 1
            repeated += finding.repeated
            only_address += finding.mismatches == ["source_ip"]
            if out.as_json or finding.result in (*SUSPECT, UNMATCHED, NOT_CHECKED) or finding.repeated:
                if shows_bar:
                    click.echo("\r\x1b[K", nl=False, err=True)
                _print_finding(out, finding)

    summary = {"lines": reader.lines, "requests": results.total(), "results": results}
    if unread := [{"file": file.name, "reason": file.problem} for file in reader.files if file.problem]:
        summary["unread_files"] = unread
    out.result(
        {"summary": summary | {"repeated": repeated, "skipped": reader.skipped}},
        f"{results.total():,} of {reader.lines:,} lines are a crawler's.",
        *(f"{count:>9,} {name}: {MEANINGS.get(name, '')}" for name, count in results.most_common()),
        *([f"{repeated:>9,} of these repeat the id of an earlier line"] if repeated else []),
    )
    _print_skipped(out, reader)
    if only_address:
        out.print_note(f"{only_address:,} differ only in their address. Behind a CDN, use --behind-proxy.")
    out.print_note(NO_PROOF if results else _NO_ENTRIES_MESSAGE)
    return Exit.NO if any(results[name] for name in SUSPECT) else Exit.OK


def _print_finding(out: Output, finding: Finding) -> None:
    entry, verdict = finding.entry, structs.asdict(finding)
    del verdict["entry"]
    notes = [
        *finding.mismatches,
        *filter(None, [finding.reason]),
        *["repeated id"] * finding.repeated,
        *[MAY_BE_MISSING] * finding.records_may_be_missing,
    ]
    description = finding.result + (f" ({', '.join(notes)})" if notes else "")
    out.result(
        {"file": entry.file, "line": entry.line} | _get_fields(entry) | verdict,
        format_row(f"{_format_place(entry)}: {description}", _format_entry(entry)),
    )


def _describe_entry(out: Output, entry: Entry) -> tuple[dict[str, Any], str]:
    """Return an entry as JSON and as text. It names its place if the log is not just one file."""
    if not entry.file:
        return _get_fields(entry), "" if out.as_json else _format_entry(entry)
    text = "" if out.as_json else format_row(f"{_format_place(entry)}:", _format_entry(entry))
    return {"file": entry.file, "line": entry.line} | _get_fields(entry), text


def _format_place(entry: Entry) -> str:
    return f"{entry.file}, line {entry.line}" if entry.file else f"line {entry.line}"


def _get_fields(entry: Entry) -> dict[str, Any]:
    fields = {name: getattr(entry, name) for name in _SHOWN_FIELDS}
    return fields | {"malformed_id": entry.malformed_id} if entry.malformed_id else fields


def _format_entry(entry: Entry) -> str:
    place = (entry.host or "") + (entry.target or "")
    logged_id = f"{entry.malformed_id} (malformed)" if entry.malformed_id else entry.request_uuid
    return format_row(logged_id, entry.timestamp, entry.source_ip, entry.method, place, entry.status)


def _print_skipped(out: Output, reader: LogReader) -> None:
    for file in reader.files:
        if file.problem:
            out.print_note(f"{file.name} was not read. {file.problem}")
        for line, reason in file.notes:
            out.print_note(f"Line {line}{f' of {file.name}' if file.name else ''} was skipped: {reason}.")
    if more := reader.skipped - len(reader.notes):
        out.print_note(f"{more:,} more lines were skipped.")
    if example := reader.untimed_example:
        out.print_note(
            f"{reader.times.untimed:,} of the times could not be used. {example} "
            "See --time-zone, --day-first and --month-first."
        )


def _open_files(paths: tuple[str, ...]) -> Iterator[tuple[str, BinaryIO]]:
    """Open each file in turn. Results name it only if there are several."""
    for path in paths:
        with click.open_file(path, "rb") as file:
            yield path if len(paths) > 1 else "", cast(BinaryIO, file)


def _measure_files(paths: tuple[str, ...]) -> int:
    """Return the files' total size. One that cannot be opened fails here, before any is read."""
    files = [Path(path) for path in paths if path != "-"]
    for file in files:
        # Opening a pipe twice would lose what is in it.
        if not file.is_fifo():
            file.open("rb").close()
    return sum(file.stat().st_size for file in files)
