"""Periodic work on incoming mail."""

from apps.core.jobs.scheduling import periodic
from apps.inbox import actions, imap


@periodic(seconds=15)
def fetch_mail() -> None:
    imap.fetch_new_mail()


@periodic(seconds=3600)
def delete_expired_mail() -> None:
    actions.delete_expired_mail()
