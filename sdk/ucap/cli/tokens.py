"""`ucap token`: rotates and revokes the saved tokens."""

import click

from ucap.cli import credentials
from ucap.cli.output import format_row, format_time
from ucap.cli.session import Session, online_command, operator_option
from ucap.client import APIError, Client, ClientError, Service
from ucap.client.models import Token


@click.group()
def token() -> None:
    """Renew or give up the tokens that `ucap enroll` saved."""


@token.command()
@operator_option
@online_command
def rotate(session: Session, operator: str | None) -> None:
    """Replace each token with a new one, before it expires."""
    service, tokens = _load_tokens(session, operator)
    for old in tokens:
        with credentials.edit_account(service) as account:
            new = Client(service, old.access_token).rotate_token(old.token_uuid)
            account.tokens = [new, *(other for other in account.tokens if other != old)]
        until = new.expires_at and f"until {format_time(new.expires_at)}"
        session.out.result(
            {"token_uuid": new.token_uuid, "expires_at": new.expires_at}, format_row(new.token_uuid, until)
        )


@token.command()
@operator_option
@click.confirmation_option(prompt="Without a token you cannot manage these sites from here. Revoke?")
@online_command
def revoke(session: Session, operator: str | None) -> None:
    """Revoke and forget each token. Your exclusions stay."""
    service, tokens = _load_tokens(session, operator)
    for old in tokens:
        with credentials.edit_account(service) as account:
            try:
                Client(service, old.access_token).revoke_token(old.token_uuid)
            except APIError as error:
                if error.status != 401:
                    raise
            account.tokens.remove(old)
        session.out.result(
            {"token_uuid": old.token_uuid, "revoked": True}, format_row(old.token_uuid, "revoked")
        )


def _load_tokens(session: Session, operator: str | None) -> tuple[Service, list[Token]]:
    service = session.discover(session.only_operator(operator))
    if not (tokens := credentials.load_account(service).tokens):
        raise ClientError(f"No token is saved for {service.operator}.")
    return service, tokens
