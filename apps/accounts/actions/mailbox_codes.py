"""Mailed codes, which prove that a browser's user can read an account's mailbox."""

import secrets
from datetime import timedelta
from typing import TypedDict

from django.db import transaction
from django.utils import timezone

from apps.accounts import limits, notices
from apps.accounts.models import User
from apps.core.hashing import keyed_hash
from apps.core.problems import Invalid, RateLimited

CODE_DIGITS = 8
CODE_LIFETIME = timedelta(minutes=30)


class SentCode(TypedDict):
    """A code's hash and expiry. It is kept in the session, so the code works in no other browser."""

    digest: str
    expires_at: float


@transaction.atomic
def send_mailbox_code(user: User, purpose: str) -> SentCode:
    """Mail a new code. `purpose` ends the mail's sentence "Enter this code to ..."."""
    usage = limits.CODES_PER_MAILBOX.increment(user.uuid)
    if usage.over_limit_by:
        raise RateLimited(
            "We have not sent a code, because too many were asked for today. "
            f"Ask again in {limits.describe_wait(usage)}.",
            retry_after=usage.resets_in,
        )
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    notices.notify_user(user, "account_mailbox_code", code=code, purpose=purpose)
    return {"digest": _hash(user, code), "expires_at": (timezone.now() + CODE_LIFETIME).timestamp()}


def verify_mailbox_code(user: User, sent: SentCode | None, typed: str) -> None:
    """Count a try at the code, and raise unless it is right."""
    if sent is None or sent["expires_at"] < timezone.now().timestamp():
        raise Invalid({"/code": "That code has expired. Ask for a new one."})
    if limits.TRIES_PER_MAILED_CODE.increment(sent["digest"]).over_limit_by:
        raise Invalid({"/code": "There have been too many wrong codes. Ask for a new one."})
    if not secrets.compare_digest(sent["digest"], _hash(user, "".join(filter(str.isdecimal, typed)))):
        raise Invalid({"/code": "That code is wrong. Enter the one in the newest email."})


def _hash(user: User, code: str) -> str:
    return keyed_hash("mailbox", f"{user.uuid} {user.email} {code}".encode()).hex()
