"""`ucap discover` and `ucap doctor`: show and check what an operator publishes."""

import click
from msgspec import structs

from ucap.cli.output import Exit
from ucap.cli.session import Session, online_command
from ucap.client.doctor import Level, run_checks


@click.command()
@click.argument("operator")
@online_command
def discover(session: Session, operator: str) -> None:
    """Find an operator's UCAP service.

    OPERATOR is the origin in a verified request's Signature-Agent, such as https://bots.example.net.
    """
    service = session.discover(operator)
    metadata = service.metadata
    facts = {
        "Operator": service.operator,
        "Calls itself": metadata.operator_name,
        "Service": service.base + (" (delegated, and signed by the operator)" if service.delegated else ""),
        "Records kept": metadata.retention_days and f"{metadata.retention_days:g} days",
        "Features": ", ".join(metadata.supported_features),
        "More": metadata.documentation,
    }
    session.out.result(
        structs.asdict(metadata) | {"operator": service.operator, "delegated": service.delegated},
        *(f"{name + ':':14}{value}" for name, value in facts.items() if value),
    )


@click.command(short_help="Check an operator's setup, and explain each fault.")
@click.argument("url")
@online_command
def doctor(session: Session, url: str) -> Exit:
    """Check an operator's key directory, metadata and API, and explain each fault.

    It also warns of what would keep Cloudflare from registering the crawlers as verified bots.

    URL is the operator's origin. It changes nothing, and sends no credential. Exits 1 if there is a fault.
    """
    code = Exit.OK
    for check in run_checks(session.origin(url), session.fetcher):
        session.out.result(check._asdict(), f"{check.level:9}{check.part:11}{check.message}")
        if check.level is Level.FAULT:
            code = Exit.NO
    return code
