"""What a browser's session has shown: who is there, and when they last gave a second factor."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest
from django.utils import timezone

from apps.accounts.models import User
from apps.core.problems import SecondFactorNeeded, Unauthenticated

# Long enough to finish a task, and short enough that an unattended browser is of little use.
HIGH_IMPACT_WINDOW = timedelta(minutes=10)
# A working day.
STAFF_WINDOW = timedelta(hours=12)
SECOND_FACTOR_AT = "second_factor_at"
IDENTIFIED_AT = "identified_at"


def signed_in_user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise Unauthenticated
    return request.user


def note_second_factor(request: HttpRequest) -> None:
    request.session[SECOND_FACTOR_AT] = timezone.now().timestamp()


def require_second_factor(request: HttpRequest, within: timedelta = HIGH_IMPACT_WINDOW) -> None:
    if not is_recent(request, SECOND_FACTOR_AT, within):
        raise SecondFactorNeeded


def note_identified(request: HttpRequest) -> None:
    """The person has just signed in, or given their password again."""
    request.session[IDENTIFIED_AT] = timezone.now().timestamp()


def is_recent(request: HttpRequest, what: str, within: timedelta = HIGH_IMPACT_WINDOW) -> bool:
    return bool(request.session.get(what, 0) >= (timezone.now() - within).timestamp())


def begin(request: HttpRequest) -> None:
    # A date, because Django would count a number of seconds from the session's last change.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))
    note_identified(request)


def keep(request: HttpRequest) -> None:
    """Spare this session from an action that has just ended all of the person's."""
    update_session_auth_hash(request, signed_in_user(request))
