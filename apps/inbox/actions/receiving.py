"""Takes in one mail. It is stored and acted on in one transaction, so it is taken once and never lost."""

import logging
import re
from datetime import timedelta
from typing import NamedTuple

from django.conf import settings
from django.db import InterfaceError, OperationalError, transaction
from django.db.models import Sum
from django.utils import timezone

from apps.accounts.models import User
from apps.cases import correspondence
from apps.cases.actions.complaints import send_receipt
from apps.cases.actions.revisions import lock_case
from apps.cases.models import Case
from apps.core.audit import Actor
from apps.core.database import locks
from apps.core.hashing import keyed_hash
from apps.core.mail.addresses import fold_mailbox
from apps.inbox import automatic, limits, previews, reporters
from apps.inbox.actions import filing
from apps.inbox.contents import Contents, read_contents
from apps.inbox.credentials import remove_credentials
from apps.inbox.models import Reason, ReceivedMail, State
from apps.inbox.parsing import ParsedMail, normalise, parse_headers, parse_mail
from apps.tenants import sites

BY_MAIL = Actor("mail")
_NEEDS_NOBODY = (Reason.AUTOMATIC_REPLY, Reason.OWN_MAIL, Reason.BOUNCE)

logger = logging.getLogger(__name__)


class InboxFull(Exception):
    """Today's mail has used up its room. The mail server should keep this one, and try again."""


class _Reading(NamedTuple):
    # As it came. It is only for finding the case and the fingerprint, since it may hold secrets.
    delivered: ParsedMail
    # Without those secrets, as are the contents.
    mail: ParsedMail
    case: Case | None = None
    contents: Contents | None = None


def receive_mail(raw: bytes, *, is_cut_short: bool = False) -> ReceivedMail | None:
    """Store a mail and act on it. Return None if it had already been taken."""
    original = remove_credentials(raw)
    delivered, mail, case, contents = _read(raw, original, is_cut_short)
    # From the mail as it came, since two bounces may differ only in what was removed.
    fingerprint = _make_fingerprint(raw, delivered)
    with transaction.atomic():
        locks.lock_until_commit(f"mail {fingerprint}")
        if ReceivedMail.objects.filter(fingerprint=fingerprint).exists():
            return None
        _require_room(len(raw))
        received = ReceivedMail.objects.create(
            fingerprint=fingerprint,
            size=len(raw),
            state=State.WAITING,
            sender=mail.sender,
            subject=mail.subject,
            original=original,
            preview=previews.encode_if_large(original, mail),
        )
        # Read again without the original, so that later saves do not write it a second time.
        received = ReceivedMail.objects.get(pk=received.pk)
        if is_cut_short or contents is None:
            reason: Reason | None = Reason.TOO_LARGE if is_cut_short else Reason.UNREADABLE
        else:
            is_reply = bool(case or correspondence.list_tags(delivered.recipients))
            reason = _try_to_file(received, contents, case, is_reply=is_reply)
        if reason:
            _hold(received, reason, case)
    return received


def _make_fingerprint(raw: bytes, mail: ParsedMail) -> str:
    """Hash what stays the same however a mail is delivered. Its id alone would not do: senders reuse ids."""
    headers = [mail.get_header(name) for name in ("Message-ID", "From", "Date", "Subject")]
    # One mail to two cases' addresses is delivered twice, and belongs in both.
    tags = correspondence.list_tags(mail.recipients)[:1]
    head, separator, body = normalise(raw).replace(b"\r\n", b"\n").partition(b"\n\n")
    content = body.strip() if separator and any(headers) else head + body
    return keyed_hash("received mail", "\n".join([*headers, *tags, ""]).encode() + content).hex()


def _find_case(mail: ParsedMail) -> Case | None:
    """Return the case that a mail is signed for."""
    if case := correspondence.find_case_by_tag(mail.recipients):
        return case
    if automatic.read_failure(mail):
        # A bounce goes to our sender's address, and returns the headers of our mail.
        returned = (file.content[: limits.PREVIEW_BYTES].decode("latin-1") for file in mail.files)
        return correspondence.find_case_by_tag(
            " ".join([mail.get_header("References"), mail.text, *returned])
        )
    # Some programs answer the sender's address. A forwarded mail has these headers too, so check who wrote.
    case = correspondence.find_case_by_tag(mail.get_header("In-Reply-To", "References"))
    return case if case and reporters.is_reporter(case, mail.sender) else None


def _read(raw: bytes, original: bytes, is_cut_short: bool) -> _Reading:
    """Parse a mail and find its case. No mail may raise, or it would hold up those behind it."""
    parse = parse_headers if is_cut_short else parse_mail
    try:
        delivered = parse(raw)
        mail, case = delivered if original == raw else parse(original), _find_case(delivered)
        contents = read_contents(mail, is_reply=case is not None) if mail.readable else None
        return _Reading(delivered, mail, case, contents)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("A mail could not be read, and waits for a person.")
        return _Reading(parse_headers(raw), parse_headers(original))


def _require_room(size: int) -> None:
    recent = ReceivedMail.objects.filter(created_at__gt=timezone.now() - timedelta(days=1))
    if recent.aggregate(bytes=Sum("size", default=0))["bytes"] + size > limits.MAX_BYTES_A_DAY:
        raise InboxFull("The portal has taken all the mail that it has room for in 24 hours.")


def _try_to_file(
    received: ReceivedMail, contents: Contents, case: Case | None, *, is_reply: bool
) -> Reason | None:
    """Call `_file`. A fault of ours leaves the mail to a person, so that it holds up no other mail."""
    try:
        with transaction.atomic():
            return _file(received, contents, case, is_reply=is_reply)
    except (OperationalError, InterfaceError):
        raise
    except Exception:
        logger.exception("Mail %s could not be put into a case, and waits for a person.", received.uuid)
        received.refresh_from_db()
        return Reason.UNREADABLE


def _file(received: ReceivedMail, contents: Contents, case: Case | None, *, is_reply: bool) -> Reason | None:
    """Put the mail into a case, or return why not. A reply to a wrong address has no case."""
    mail = contents.mail
    kind = automatic.classify(mail)
    case = case and lock_case(case)
    if case and reporters.can_write(case) and (failure := automatic.read_failure(mail)):
        filing.record_bounce(case, failure, received)
    # XARF reports come from programs, and say so.
    if kind and not (kind == Reason.BULK and contents.report):
        return kind
    if User.objects.filter(email=mail.sender).exclude(staff_role="").exists():
        return Reason.FROM_STAFF
    return _add_reply(received, contents, case) if is_reply else _open_case(received, contents)


def _add_reply(received: ReceivedMail, contents: Contents, case: Case | None) -> Reason | None:
    if case is None or not reporters.can_write(case):
        return Reason.NO_CASE
    if limits.REPLIES_IN_ONE_CASE.increment(case.uuid):
        return Reason.FLOOD
    filing.add_reply(BY_MAIL, received, contents, case)
    return None


def _open_case(received: ReceivedMail, contents: Contents) -> Reason | None:
    mail, address = contents.mail, contents.answer_to
    if not address or is_own_address(address):
        return Reason.NO_SENDER
    if not contents.text and not contents.files:
        return Reason.UNREADABLE
    # In this order, so that one sender's flood uses none of the wider quotas.
    if (
        limits.CASES_FROM_ONE_SENDER.increment(fold_mailbox(address))
        or limits.CASES_FROM_ONE_DOMAIN.increment(sites.registrable_domain(address.rpartition("@")[2]))
        or limits.CASES_IN_ALL.increment("everyone")
    ):
        return Reason.FLOOD
    case = filing.open_case(BY_MAIL, received, contents, address)
    # A receipt to a forged sender would be backscatter.
    if address == mail.sender and not contents.report and automatic.is_sender_authenticated(mail):
        send_receipt(case)
    return None


def is_own_address(address: str) -> bool:
    """Return whether mail to this address would come back to the portal."""
    ours = (settings.UCAP_INBOX_ADDRESS, settings.UCAP_CONTACT_EMAIL, settings.DEFAULT_FROM_EMAIL)
    return re.sub(r"\+[^@]*", "", address) in [each.lower() for each in ours if each]


def _hold(received: ReceivedMail, reason: Reason, case: Case | None) -> None:
    """Leave a mail to a person, or set it aside. It is linked to its case, so that redaction finds it."""
    received.reason, received.case = reason, case
    if reason in _NEEDS_NOBODY:
        received.state, received.set_aside_at = State.SET_ASIDE, timezone.now()
    received.save()
