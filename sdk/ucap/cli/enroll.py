"""`ucap enroll`: proves control of a site, and saves a token."""

import itertools
import sys
import time

import click
from msgspec import structs

from ucap.cli import credentials, parameters
from ucap.cli.credentials import SavedEnrollment
from ucap.cli.output import Exit, format_time
from ucap.cli.session import Session, online_command
from ucap.client import APIError, Client, Service
from ucap.client.models import Authorization, Claim, Enrollment
from ucap.urls import Target

ADD_SITE_PERMISSION = "origins:write"
PERMISSIONS = ["requests:read", "reports:write", "exclusions:write", ADD_SITE_PERMISSION]
RECHECK_SECONDS = 15


@click.command(short_help="Prove that you run a site, and save a token.")
@click.argument("site", type=parameters.parse_site)
@click.option(
    "--operator", "-o", envvar="UCAP_OPERATOR", required=True, metavar="URL", help="The crawler's operator."
)
@click.option("--email", metavar="ADDRESS", help="Where the operator can write to you. Needed to start.")
@click.option(
    "--method",
    type=click.Choice(["dns", "https"], case_sensitive=False),
    help="Prove control with a TXT record (the default), or with a file on the site.",
)
@click.option(
    "--domain", is_flag=True, help="Claim the domain and every host under it. Needs DNS and --code."
)
@click.option("--code", help="The code that the operator mailed to you.")
@click.option(
    "--wait", type=click.FloatRange(0), metavar="SECONDS", help="How long to wait for the proof to pass."
)
@online_command
def enroll(
    session: Session,
    site: Target,
    operator: str,
    email: str | None,
    method: str | None,
    domain: bool,
    code: str | None,
    wait: float | None,
) -> Exit:
    """Prove that you run SITE, and save a token for the other commands.

    It says what to publish and, at a terminal, waits for that. If you stop it, or it exits 4, run it again
    to go on from there. SITE may be a link to any of its pages. example.org and www.example.org are two
    sites.
    """
    service = session.discover(operator)
    name = f"{site.host} and its subdomains" if domain else site.origin
    saved = credentials.load_account(service).enrollments.get(name)
    scope = "domain" if domain else "origin"
    claim = _find_claim(service, site.origin, scope) if saved and saved.finished and not code else None
    if saved and claim and claim.health == "ok" and method in (None, claim.method):
        started = saved.enrollment
        valid = Authorization(started.authorization_uuid, "valid", started.expires_at, started.challenge)
        valid = structs.replace(valid, held_by_others=claim.held_by_others)
        session.out.result(
            valid,
            f"You have already enrolled {name} with {service.operator}.",
            *_describe_held_by_others(valid),
        )
        return Exit.OK
    if claim and claim.health != "ok":
        session.out.print_note(
            f"You have enrolled {name}, but the operator cannot confirm the proof any more."
        )

    client = Client(service)
    is_new = not (saved and _can_resume(client, saved, method, code))
    if is_new or not saved:
        if not email or code:
            raise click.UsageError(
                f"No enrollment of {name} is under way. Start one with --email, and no --code."
            )
        saved = _start_enrollment(
            service, name, site.origin, email, method or "dns", scope, renews=claim is not None
        )
    enrollment = saved.enrollment
    if code:
        client.confirm_mailbox(enrollment, code.strip())

    state = client.authorization(enrollment)
    if state.status == "pending":
        session.out.print_note(*_format_instructions(enrollment, needs_code=domain and not code))
        if wait is None:
            wait = float("inf") if sys.stdin.isatty() else 0 if is_new else RECHECK_SECONDS
        state = _await_proof(session, client, enrollment, wait) if wait or not is_new else state
    if state.status == "valid" and not saved.finished:
        with credentials.edit_account(service) as account:
            if not saved.joins:
                account.tokens.append(client.collect_token(enrollment, PERMISSIONS))
            account.enrollments[name] = structs.replace(saved, finished=True)

    not_yet = "The new proof has not passed yet." if saved.renews else "Not enrolled yet."
    exit_code, message = {
        "valid": (Exit.OK, f"You have enrolled {name} with {service.operator}. Leave the proof published."),
        "pending": (Exit.PENDING, f"{not_yet} Run this command again once that is done."),
        "disputed": (
            Exit.PENDING,
            f"Your proof passed, but someone else holds {name}, so there is a dispute. Ask again later.",
        ),
    }.get(state.status, (Exit.NO, f"The enrollment is {state.status}. Run this command again for a new one."))
    session.out.result(
        structs.replace(state, challenge=enrollment.challenge), message, *_describe_held_by_others(state)
    )
    return exit_code


def _describe_held_by_others(state: Authorization) -> list[str]:
    return [
        f"That leaves out {site.origin}{' and its subdomains' if site.scope == 'domain' else ''}, "
        f"which someone else holds.{' It is in dispute.' if site.dispute_status else ''}"
        for site in state.held_by_others
    ]


def _find_claim(service: Service, origin: str, scope: str) -> Claim | None:
    """Ask the operator whether a saved token still covers the site."""
    for token in credentials.load_account(service).tokens:
        try:
            for claim in Client(service, token.access_token).claims():
                if (claim.origin, claim.scope) == (origin, scope):
                    return claim
        except APIError as error:
            if error.status not in (401, 403, 404):
                raise
    return None


def _can_resume(client: Client, saved: SavedEnrollment, method: str | None, code: str | None) -> bool:
    if saved.finished:
        return bool(code)
    if method and (method == "https") != bool(saved.enrollment.challenge.url):
        return False
    try:
        return client.authorization(saved.enrollment).status != "expired"
    except APIError as error:
        if error.status in (401, 404, 410):
            return False
        raise


def _start_enrollment(
    service: Service, name: str, origin: str, email: str, method: str, scope: str, *, renews: bool
) -> SavedEnrollment:
    """Start an enrollment and save it.

    A saved token is used if one still works, so that all of a user's sites share an organisation.
    """
    tokens = [
        token.access_token
        for token in credentials.load_account(service).tokens
        if ADD_SITE_PERMISSION in token.permissions
    ]
    for token in (*tokens, None):
        try:
            enrollment = Client(service, token).enroll(origin, email.strip(), method=method, scope=scope)
            break
        except APIError as error:
            if error.status != 401 or token is None:
                raise
    with credentials.edit_account(service) as account:
        # Whatever was tried before the one that worked has expired or been revoked.
        rejected = tokens[: tokens.index(token)] if token else tokens
        account.refused += [saved for saved in account.tokens if saved.access_token in rejected]
        account.tokens = [saved for saved in account.tokens if saved.access_token not in rejected]
        account.enrollments[name] = SavedEnrollment(enrollment, joins=token is not None, renews=renews)
    return account.enrollments[name]


def _format_instructions(enrollment: Enrollment, *, needs_code: bool) -> list[str]:
    challenge = enrollment.challenge
    what = "a file that holds this value" if challenge.url else "this TXT record in your DNS"
    return [
        f"Before {format_time(enrollment.expires_at)}, publish {what}:",
        f"  url:   {challenge.url}" if challenge.url else f"  name:  {challenge.name}",
        f"  value: {challenge.value}",
        *(
            ["A domain also needs the code that the operator mails you: run this again with --code."]
            * needs_code
        ),
    ]


def _await_proof(session: Session, client: Client, enrollment: Enrollment, seconds: float) -> Authorization:
    """Ask for checks and poll until the authorization is no longer pending, or the time is up."""
    deadline, next_check, shown_error = time.monotonic() + seconds, 0.0, None
    for polls in itertools.count(1):
        if time.monotonic() >= next_check:
            client.request_check(enrollment)
            next_check = time.monotonic() + RECHECK_SECONDS
        time.sleep(max(min(0.2 * polls, 5, deadline - time.monotonic()), 0.2))
        state = client.authorization(enrollment)
        if state.last_error and state.last_error != shown_error:
            session.out.print_note(shown_error := state.last_error)
        if (
            state.status != "pending"
            or time.monotonic() >= deadline
            or enrollment.expires_at.timestamp() < time.time() + RECHECK_SECONDS
        ):
            break
    return state
