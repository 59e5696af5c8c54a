"""Rate limits on password guesses and account mail, set so that a stranger cannot lock anyone out."""

import math

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from apps.accounts.models import User
from apps.core.callers import client_address
from apps.core.credentials import hash_secret
from apps.core.problems import RateLimited
from apps.core.rate_limits import DAY, HOUR, MINUTE, Limit, Usage, address_key

# High enough for a whole office behind one IP address.
SIGN_INS_PER_IP = Limit("sign-ins-from-an-address", 100, 10 * MINUTE)
PASSWORD_TRIES_PER_CLIENT = Limit("passwords-from-one-place", 10, 10 * MINUTE)
# Higher than one client can reach. Over it, a remembered browser and a mailed link still work.
PASSWORD_TRIES_PER_ACCOUNT = Limit("passwords-for-an-account", 100, HOUR)
LINKS_PER_IP = Limit("links-from-an-address", 30, HOUR)
# Links stay valid for longer than this window, so if a stranger uses up the limit, one of them still works.
LINKS_PER_MAILBOX = Limit("links-to-a-mailbox", 4, HOUR)
# With five tries per code, someone who has the password would need about 5,000 years to guess one.
CODES_PER_MAILBOX = Limit("codes-to-a-mailbox", 10, DAY)
TRIES_PER_MAILED_CODE = Limit("tries-of-a-mailed-code", 5, HOUR)
EMAIL_CHANGES = Limit("changes-of-address", 10, DAY)
# Limited because each change sends a mail to the account's address.
SECURITY_CHANGES = Limit("security-changes", 30, DAY)
SECOND_FACTOR_TRIES = Limit("second-factor-codes", 60, 10 * MINUTE)

BROWSER_REMEMBERED_SECONDS = 365 * DAY


def enforce(limit: Limit, subject: object, advice: str = "") -> None:
    """Count one use of a limit, and raise RateLimited if it is over. `advice` is added to the message."""
    usage = limit.increment(subject)
    if usage.over_limit_by:
        detail = f"There have been too many tries. Wait {describe_wait(usage)}{advice}."
        raise RateLimited(detail, retry_after=usage.resets_in)


def describe_wait(usage: Usage) -> str:
    """Return the time until the limit resets, such as "5 minutes"."""
    minutes = math.ceil(usage.resets_in / MINUTE)
    if minutes > 120:
        return f"{math.ceil(minutes / 60)} hours"
    return f"{minutes} minute{'s' * (minutes > 1)}"


def enforce_link_limit(mailbox: str) -> None:
    """Count a mailed link, or refuse it and say that none was sent."""
    usage = LINKS_PER_MAILBOX.increment(mailbox)
    if usage.over_limit_by:
        raise RateLimited(
            "We have not sent another link, because too many were asked for that address. "
            f"Look for an earlier email, or ask again in {describe_wait(usage)}.",
            retry_after=usage.resets_in,
        )


def enforce_sign_in_limits(request: HttpRequest, email: str) -> None:
    """Count a sign-in before its password is checked, in the same way whether or not the account exists."""
    account, client = hash_secret(email), address_key(client_address(request))
    advice = ", or reset your password by email"
    cookie = request.get_signed_cookie(settings.BROWSER_COOKIE_NAME, "", max_age=BROWSER_REMEMBERED_SECONDS)
    if cookie and cookie.startswith(account):
        enforce(PASSWORD_TRIES_PER_CLIENT, cookie, advice)
    else:
        enforce(SIGN_INS_PER_IP, client, advice)
        enforce(PASSWORD_TRIES_PER_CLIENT, f"{account} {client}", advice)
        enforce(PASSWORD_TRIES_PER_ACCOUNT, account, advice)


def remember_browser(response: HttpResponse, user: User) -> None:
    """Set a cookie that gives this browser its own sign-in limit, which strangers cannot use up."""
    response.set_signed_cookie(
        settings.BROWSER_COOKIE_NAME,
        f"{hash_secret(user.email)}-{user.last_login:%Y%m%d%H%M%S}",
        max_age=BROWSER_REMEMBERED_SECONDS,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
