"""Django's SMTP backend with the operator's CA bundle, and the classification of SMTP errors."""

import re
import ssl
from enum import Enum, auto
from smtplib import SMTPDataError, SMTPRecipientsRefused

from django.conf import settings
from django.core.mail.backends import smtp
from django.utils.functional import cached_property

_SIGN_IN_CODES = (530, 534, 535, 538)
# RFC 3463: no such mailbox or domain, or one that is disabled or full.
_ABOUT_THE_RECIPIENT = re.compile(r"[45]\.(1\.(1|2|3|6|10)|2\.[12])\b")
# Many servers refuse a client only once it names a recipient or sends the message, with the codes
# that they also use for spam. Only the text of the reply distinguishes the two.
_ABOUT_THE_PORTAL = re.compile(
    r"[45]\.1\.[78]\b|sender|send ?as|from.address|relay|rcpthosts|authenticat|client host|helo"
    r"|not verified|sending (quota|limit)",
    re.IGNORECASE,
)


class EmailBackend(smtp.EmailBackend):
    @cached_property
    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context()
        if settings.UCAP_CA_BUNDLE:
            context.load_verify_locations(settings.UCAP_CA_BUNDLE)
        return context


class Refusal(Enum):
    TEMPORARY = auto()
    PERMANENT = auto()
    # The server objects to our sign-in, sender or address, so it would refuse any message.
    OUTAGE = auto()


def classify_refusal(error: SMTPRecipientsRefused | SMTPDataError, recipient: str) -> Refusal:
    """Return whether an SMTP error is about this message, for now or for good, or about the portal."""
    code, reply = _read_reply(error)
    # A server may quote the recipient or its domain, which a user chose and so could match the patterns.
    text = reply.replace(recipient, "").replace(recipient.rpartition("@")[2], "")
    if code in _SIGN_IN_CODES or (not _ABOUT_THE_RECIPIENT.match(text) and _ABOUT_THE_PORTAL.search(text)):
        return Refusal.OUTAGE
    return Refusal.PERMANENT if code >= 500 else Refusal.TEMPORARY


def describe_failure(error: Exception) -> str:
    """Return why a mail could not be sent, in the server's words if it gave any."""
    if isinstance(error, SMTPRecipientsRefused | SMTPDataError):
        return "{} {}".format(*_read_reply(error))
    return "It could not be passed to the mail server."


def _read_reply(error: SMTPRecipientsRefused | SMTPDataError) -> tuple[int, str]:
    if isinstance(error, SMTPRecipientsRefused):
        ((code, reply),) = error.recipients.values()
    else:
        code, reply = error.smtp_code, error.smtp_error  # type: ignore[assignment]
    return code, reply.decode(errors="replace")
