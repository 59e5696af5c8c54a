"""Second factors: an authenticator app's codes (TOTP), and recovery codes to use in their place."""

import math
import secrets

from django.db import transaction
from django.utils import timezone
from django_otp.oath import TOTP

from apps.accounts import limits, notices
from apps.accounts.actions import users
from apps.accounts.authentication import UserCaller
from apps.accounts.models import FREE_WRONG_CODES, SecondFactor, User
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.hashing import keyed_hash
from apps.core.problems import Conflict, Invalid, require_found
from apps.core.rate_limits import address_key

CODE_DIGITS = 6
RECOVERY_CODES = 10
# Sixteen of these characters give 79 bits, and none can be misread as another.
RECOVERY_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
WRONG_CODE = "That code is wrong, or has been used. Enter the next one that your app shows."


def consume_code(actor: Actor, user: User, typed: str) -> str:
    """Use up an app's code or a recovery code. Return an error message, or "" if it is accepted.

    Call this outside a transaction, so that a wrong code stays counted.
    """
    limits.enforce(limits.SECOND_FACTOR_TRIES, f"{user.uuid} {address_key(actor.address)}")
    code = _normalise_code(typed)
    with transaction.atomic(durable=True):
        factor = SecondFactor.objects.select_for_update().filter(user=user).first()
        if factor is None:
            return WRONG_CODE
        allowed, wait = factor.verify_is_allowed()
        # Recovery codes cannot be guessed, so they work even while wrong guesses block the app's codes.
        if (digest := _hash(user, code)) in factor.recovery_hashes:
            factor.recovery_hashes.remove(digest)
            left = len(factor.recovery_hashes)
            audit.record(actor, Event.ACCOUNT_CHANGED, user.uuid, changed="recovery_code_used", left=left)
            notices.notify_user(
                user, "account_changed", news=f"One of your recovery codes was used ({left} left)"
            )
        elif not allowed:
            seconds = math.ceil((wait["locked_until"] - timezone.now()).total_seconds())
            pause = f"{seconds} seconds" if seconds < 120 else f"{math.ceil(seconds / 60)} minutes"
            return f"There have been too many wrong codes. Wait {pause}, or enter a recovery code."
        elif step := _find_time_step(factor.key, code, after=factor.last_step):
            factor.last_step = step
        else:
            factor.throttle_increment()
            audit.record(actor, Event.SECOND_FACTOR_FAILED, user.uuid)
            if factor.throttling_failure_count == FREE_WRONG_CODES + 1:
                notices.notify_user(user, "account_codes_guessed")
            return WRONG_CODE
        factor.throttle_reset()
    return ""


@transaction.atomic
def set_up_second_factor(caller: UserCaller, key: bytes, typed: str) -> list[str]:
    """Add or replace the caller's second factor, and return new recovery codes."""
    user = caller.user
    User.objects.select_for_update().get(pk=user.pk)
    if replacing := user.has_second_factor:
        caller.require_second_factor()
    caller.require_mailbox_proof()
    step = _find_time_step(key, _normalise_code(typed), after=0)
    if not step:
        raise Invalid({"/code": "That code is wrong. Check your phone's clock, and enter the next one."})
    limits.enforce(limits.SECURITY_CHANGES, user.uuid)
    SecondFactor.objects.filter(user=user).delete()
    codes = _save_new_recovery_codes(SecondFactor(user=user, key=key, last_step=step))
    User.objects.filter(pk=user.pk).update(mailbox_waived_until=None)
    users.end_sessions(user)
    audit.record(caller.actor, Event.SECOND_FACTOR_ADDED, user.uuid, replaced=replacing)
    news = "Your second factor was replaced" if replacing else "A second factor was added to your account"
    notices.notify_user(user, "account_changed", news=news)
    return codes


@transaction.atomic
def replace_recovery_codes(caller: UserCaller) -> list[str]:
    caller.require_second_factor()
    limits.enforce(limits.SECURITY_CHANGES, caller.user.uuid)
    factor = require_found(SecondFactor.objects.select_for_update().filter(user=caller.user).first())
    audit.record(caller.actor, Event.RECOVERY_CODES_REPLACED, caller.user.uuid)
    notices.notify_user(caller.user, "account_changed", news="Your recovery codes were replaced")
    return _save_new_recovery_codes(factor)


def remove_own_second_factor(caller: UserCaller) -> None:
    caller.require_second_factor()
    if caller.user.staff_role:
        raise Conflict("Staff must have a second factor. You can move it to another app.")
    delete_second_factor(caller.actor, caller.user)


@transaction.atomic
def delete_second_factor(actor: Actor, user: User, **detail: str) -> None:
    """Delete the factor, end the user's sessions and mail them. `detail` goes in the audit log."""
    if not SecondFactor.objects.filter(user=user).delete()[0]:
        raise Conflict("This account has no second factor.")
    User.objects.filter(pk=user.pk).update(factor_needed_since=timezone.now())
    users.end_sessions(user)
    audit.record(actor, Event.SECOND_FACTOR_REMOVED, user.uuid, tenant=None, **detail)
    notices.notify_user(user, "account_changed", news="Your second factor was removed")


def _find_time_step(key: bytes, code: str, *, after: int) -> int | None:
    """Return the 30-second step that the code is valid for, if it is later than `after`."""
    if not (len(code) == CODE_DIGITS and code.isdecimal()):
        return None
    totp = TOTP(key)
    totp.time = timezone.now().timestamp()
    return totp.t() if totp.verify(int(code), tolerance=1, min_t=after + 1) else None


def _save_new_recovery_codes(factor: SecondFactor) -> list[str]:
    codes = [
        "-".join("".join(secrets.choice(RECOVERY_ALPHABET) for _ in range(4)) for _ in range(4))
        for _ in range(RECOVERY_CODES)
    ]
    factor.recovery_hashes = [_hash(factor.user, _normalise_code(code)) for code in codes]
    factor.save()
    return codes


def _normalise_code(typed: str) -> str:
    return "".join(filter(str.isalnum, typed.lower()))


def _hash(user: User, code: str) -> str:
    return keyed_hash("recovery", f"{user.uuid} {code}".encode()).hex()
