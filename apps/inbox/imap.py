"""Fetches new mail from the IMAP mailbox. It marks what it has stored as read, and deletes nothing."""

import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.utils import timezone
from imapclient import SEEN, IMAPClient
from imapclient.exceptions import IMAPClientError, LoginError

from apps.core.hashing import keyed_hash
from apps.inbox.actions import InboxFull, receive_mail
from apps.inbox.automatic import shorten_reason
from apps.inbox.limits import MAX_MAIL_BYTES, PREVIEW_BYTES
from apps.inbox.models import Mailbox

TIMEOUT_SECONDS = 20
# So that a backlog holds up no other job. The rest is for the next run.
MAX_MAILS_IN_A_RUN = 200

logger = logging.getLogger(__name__)


def fetch_new_mail() -> None:
    """Take in the mail that has arrived. A failure is stored for staff to see, and the next run goes on."""
    if not (account := settings.UCAP_IMAP_URL):
        return
    mailbox, _ = Mailbox.objects.get_or_create(name=get_mailbox_name(account))
    try:
        with _connect(account) as client:
            _fetch(client, account.folder, mailbox)
    except (OSError, IMAPClientError, InboxFull) as error:
        refused = isinstance(error, LoginError)
        mailbox.error = "The server refused the user or password." if refused else shorten_reason(str(error))
        logger.warning("UCAP_IMAP_URL: mail was not fetched, and will be tried again: %s", mailbox.error)
    else:
        mailbox.error = ""
    mailbox.save()


def get_mailbox_name(account: Any) -> str:
    return keyed_hash("mailbox", f"{account.user} {account.host} {account.folder}".encode()).hex()


@contextmanager
def _connect(account: Any) -> Iterator[IMAPClient]:
    context = ssl.create_default_context()
    if settings.UCAP_CA_BUNDLE:
        context.load_verify_locations(settings.UCAP_CA_BUNDLE)
    client = IMAPClient(
        account.host,
        account.port,
        ssl=account.scheme == "imaps",
        ssl_context=context,
        timeout=TIMEOUT_SECONDS,
    )
    with client:
        if account.scheme == "imap+tls":
            client.starttls(context)
        if (account.user + account.password).isascii():
            client.login(account.user, account.password)
        else:
            client.plain_login(account.user, account.password)
        yield client


def _fetch(client: IMAPClient, folder_name: str, mailbox: Mailbox) -> None:
    folder = client.select_folder(folder_name)
    if folder[b"UIDVALIDITY"] != mailbox.uid_validity:
        mailbox.uid_validity, mailbox.last_uid, mailbox.caught_up = folder[b"UIDVALIDITY"], 0, False
    # "*" is the newest mail, so the range includes that one even if it is not new.
    newer = client.search(["UID", f"{mailbox.last_uid + 1}:*"]) if folder[b"EXISTS"] else []
    uids = sorted(uid for uid in newer if uid > mailbox.last_uid)
    wanted = uids if mailbox.caught_up else sorted(set(uids).intersection(_search_backlog(client, mailbox)))
    for uid in wanted[:MAX_MAILS_IN_A_RUN]:
        _take(client, uid)
        mailbox.last_uid = uid
        mailbox.save()
        client.add_flags([uid], [SEEN], silent=True)
    if len(wanted) <= MAX_MAILS_IN_A_RUN:
        mailbox.last_uid, mailbox.caught_up = max([mailbox.last_uid, *uids]), True
        mailbox.fetched_at = timezone.now()


def _search_backlog(client: IMAPClient, mailbox: Mailbox) -> Any:
    """Return what to take from a folder that is new to us, or was renumbered. People dealt with the rest."""
    if mailbox.fetched_at is None:
        return client.search(["UNSEEN"])
    return client.search(["OR", "UNSEEN", "SINCE", (mailbox.fetched_at - timedelta(days=1)).date()])


def _take(client: IMAPClient, uid: int) -> None:
    """Store one mail, or raise. If someone has just deleted it, the next run will not look for it."""
    size = _fetch_item(client, uid, "RFC822.SIZE", b"RFC822.SIZE")
    if size > MAX_MAIL_BYTES:
        receive_mail(
            _fetch_item(client, uid, f"BODY.PEEK[]<0.{PREVIEW_BYTES}>", b"BODY[]<0>"), is_cut_short=True
        )
    else:
        receive_mail(_fetch_item(client, uid, "BODY.PEEK[]", b"BODY[]"))


def _fetch_item(client: IMAPClient, uid: int, item: str, answered_as: bytes) -> Any:
    value = client.fetch([uid], [item]).get(uid, {}).get(answered_as)
    if value is None:
        raise IMAPClientError(f"The server did not send mail {uid}.")
    return value
