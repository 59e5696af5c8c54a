"""Mail is stored in the transaction that causes it, and sent afterwards, at least once."""

import json
import logging
from collections.abc import Mapping
from contextlib import closing
from datetime import timedelta
from email.header import Header
from email.utils import formataddr
from smtplib import SMTPDataError, SMTPRecipientsRefused
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.mail import EmailMessage, get_connection
from django.db import transaction
from django.dispatch import Signal
from django.template import Context, Engine
from django.utils import timezone

from apps.core.jobs.scheduling import periodic
from apps.core.mail.smtp import Refusal, classify_refusal, describe_failure
from apps.core.models import Mail
from apps.core.pages.time_zones import override_reader_zone

FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(hours=1)
# As long as mail servers keep trying.
GIVE_UP_WHEN_REFUSED = timedelta(days=5)
# Longer, since an outage says nothing about the message and the operator can fix it.
GIVE_UP_IN_AN_OUTAGE = timedelta(days=30)

logger = logging.getLogger(__name__)

# Sent with `recipient`, `headers` and `reason` when a mail is given up on.
mail_abandoned = Signal()


def send(recipient: str, template: str, *, headers: Mapping[str, str] | None = None, **context: Any) -> None:
    """Queue `templates/mail/<template>.txt`, whose first line is the subject, with any further headers."""
    operator = {
        "operator": settings.UCAP_OPERATOR_NAME,
        "contact": settings.UCAP_CONTACT_EMAIL,
        "inbox": settings.UCAP_INBOX_ADDRESS,
        "api": settings.SITE_API_URL,
        "portal": settings.UCAP_BASE_URL,
    }
    source = Engine.get_default().get_template(f"mail/{template}.txt")
    zone = (
        get_user_model()._default_manager.filter(email=recipient).values_list("time_zone", flat=True).first()
    )
    with override_reader_zone(zone or ""):
        text = source.render(Context(operator | context, autoescape=False))
    subject, _, body = text.strip().partition("\n")
    Mail.objects.create(
        recipient=recipient,
        subject=subject,
        body=f"{body.strip()}\n".encode(),
        headers=json.dumps(headers).encode() if headers else None,
    )
    deliver.enqueue()


def send_within_quota(over_quota_by: int, recipient: str, template: str, **context: Any) -> bool:
    """Queue a mail unless it is over its quota, and return whether it was within the quota.

    `over_quota_by` comes from `Quota.increment`. The first mail over the quota is replaced by one that
    says that mail is paused.
    """
    if over_quota_by <= 1:
        send(recipient, "mail_paused" if over_quota_by else template, **context)
    return not over_quota_by


def make_message_id(name: object) -> str:
    return f"<{name}@{settings.DEFAULT_FROM_EMAIL.rpartition('@')[2]}>"


def make_thread_headers(thread: object, answering: str = "") -> dict[str, str]:
    """Return the headers by which a mail reader groups the mail of one thread.

    `answering` is the Message-ID of a received mail that this one answers.
    """
    references = [make_message_id(f"thread.{thread}"), *filter(None, [answering])]
    return {"References": " ".join(references), "In-Reply-To": references[-1]}


@periodic(seconds=5)
def deliver() -> None:
    """Send all mail that is due. Postpone a message that fails, and stop if the server is unavailable."""
    with closing(get_connection()) as server:
        while mail := Mail.objects.filter(due_at__lte=timezone.now()).order_by("due_at", "pk").first():
            try:
                server.open()
                server.send_messages([_build_message(mail)])
            except (SMTPRecipientsRefused, SMTPDataError) as error:
                refusal = classify_refusal(error, mail.recipient)
                if refusal is Refusal.PERMANENT:
                    _give_up(mail, error)
                else:
                    _postpone(mail, error, refused=refusal is Refusal.TEMPORARY)
            except ValueError as error:
                _postpone(mail, error, refused=True)
            except OSError as outage:
                _postpone(mail, outage, refused=False)
                return
            else:
                mail.delete()


def _build_message(mail: Mail) -> EmailMessage:
    sender = settings.DEFAULT_FROM_EMAIL
    return EmailMessage(
        _escape_subject(mail.subject),
        mail.body.decode(),
        formataddr((settings.UCAP_OPERATOR_NAME, sender)),
        [mail.recipient],
        headers={
            # The same id on each try lets a mailbox drop a duplicate.
            "Message-ID": make_message_id(mail.uuid),
            "Auto-Submitted": "auto-generated",
            # Exchange ignores the standard header above.
            "X-Auto-Response-Suppress": "OOF, AutoReply",
            **({"Reply-To": settings.UCAP_INBOX_ADDRESS} if settings.UCAP_INBOX_ADDRESS else {}),
            **_read_headers(mail),
        },
    )


def _read_headers(mail: Mail) -> dict[str, str]:
    return dict(json.loads(mail.headers or "{}"))


def _escape_subject(subject: str) -> str:
    """Encode a subject that contains "=?", which a mail reader would otherwise decode as an encoded word."""
    return " ".join(Header(subject, "utf-8", maxlinelen=60).encode().split()) if "=?" in subject else subject


def _postpone(mail: Mail, error: Exception, *, refused: bool) -> None:
    now = timezone.now()
    if now - mail.created_at > (GIVE_UP_WHEN_REFUSED if refused else GIVE_UP_IN_AN_OUTAGE):
        _give_up(mail, error)
        return
    logger.warning("Mail %s was not sent, and will be tried again: %r", mail.uuid, error)
    mail.due_at = now + min(FIRST_RETRY * 2 ** min(mail.attempts, 16), LONGEST_RETRY)
    mail.attempts, mail.refused = mail.attempts + 1, refused
    mail.save(update_fields=["due_at", "attempts", "refused"])


@transaction.atomic
def _give_up(mail: Mail, error: Exception) -> None:
    logger.error("Gave up on mail %s: %r", mail.uuid, error)
    reason = describe_failure(error)
    mail_abandoned.send(Mail, recipient=mail.recipient, headers=_read_headers(mail), reason=reason)
    mail.delete()
