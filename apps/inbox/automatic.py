"""Tells mail that a person wrote from bounces, automatic replies and other programs' mail."""

import re
from typing import NamedTuple

from django.conf import settings

from apps.inbox.models import Reason
from apps.inbox.parsing import ParsedMail, clean_text

MAX_REASON_LENGTH = 500
_REPLY_HEADERS = ("X-Autoreply", "X-Autorespond", "X-Autoresponder")
_REPLY_SUBJECT = re.compile(r"(automatic reply|auto[- ]?reply|out of (the )?office( autoreply)?)(:|$)", re.I)


class Failure(NamedTuple):
    recipient: str
    reason: str


def classify(mail: ParsedMail) -> Reason | None:
    """Return what kind of program sent the mail, or None if a person seems to have."""
    submitted = mail.get_header("Auto-Submitted").lower()
    precedence = mail.get_header("Precedence", "X-Precedence").lower()
    generated = bool(submitted) and not submitted.startswith("no")
    if read_failure(mail):
        return Reason.BOUNCE
    if generated and mail.sender == settings.DEFAULT_FROM_EMAIL.lower():
        return Reason.OWN_MAIL
    if (
        submitted.startswith("auto-replied")
        or precedence == "auto_reply"
        or mail.get_header(*_REPLY_HEADERS)
        or _REPLY_SUBJECT.match(mail.subject)
        or _is_report(mail, "delivery-status", "disposition-notification")
    ):
        return Reason.AUTOMATIC_REPLY
    if mail.get_header("X-Spam-Flag", "X-Spam", "X-Spam-Status").lower().startswith("yes"):
        return Reason.SPAM
    # Abuse robots and ticket systems also send these, so a person looks at them.
    if (
        generated
        or precedence in ("bulk", "junk", "list")
        or mail.get_header("List-Id")
        or _is_unanswerable(mail)
    ):
        return Reason.BULK
    return None


def read_failure(mail: ParsedMail) -> Failure | None:
    """Return whom a bounce says that we did not reach, and why. Return None for a delay or other mail."""
    if _is_report(mail, "delivery-status"):
        blocks = [ParsedMail(part) for part in mail.message.walk()]
        actions = [(block.get_header("Action").lower(), block) for block in blocks]
        for block in (block for action, block in actions if action.startswith(("fail", "error"))):
            recipient = block.get_header("Final-Recipient").rpartition(";")[2]
            reason = block.get_header("Diagnostic-Code").split(";", 1)[-1] or block.get_header("Status")
            return Failure(recipient.strip()[:MAX_REASON_LENGTH], shorten_reason(reason))
        if any(action for action, _ in actions):
            return None
    elif not re.match(r"(.*[<\s])?mailer-daemon\b", mail.get_header("From")[:200], re.I):
        return None
    return Failure(mail.get_header("X-Failed-Recipients")[:MAX_REASON_LENGTH], shorten_reason(mail.text))


def shorten_reason(text: str) -> str:
    return " ".join(clean_text(text[:MAX_REASON_LENGTH]).split())


def is_sender_authenticated(mail: ParsedMail) -> bool:
    """Return whether our mail server found that the sender's domain really sent the mail.

    Only the topmost `Authentication-Results` counts, as a server puts its own above any that came.
    """
    headers = (value for name, value in mail.message.raw_items() if name.lower() == "authentication-results")
    # Comments and quoted strings can hold the sender's own text.
    results = re.sub(r'"[^"]*"|\([^()]*\)', " ", next(headers, "")[:2000].lower())
    domain = re.escape(mail.sender.rpartition("@")[2])
    passed = rf"\s*(dmarc|dkim|spf)=pass\b.*\s(header\.(from|d|i)|smtp\.mailfrom)=(\S*@)?{domain}(\s|$)"
    return bool(mail.sender) and any(re.match(passed, each, re.DOTALL) for each in results.split(";"))


def _is_report(mail: ParsedMail, *types: str) -> bool:
    content_type = mail.get_header("Content-Type").lower()
    return content_type.startswith("multipart/report") and any(each in content_type for each in types)


def _is_unanswerable(mail: ParsedMail) -> bool:
    """Return whether the envelope had no sender, which asks that nothing be sent back."""
    return mail.get_header("Return-Path").startswith("<>")
