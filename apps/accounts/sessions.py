"""What a browser's session has shown: who is there, and when they last gave a second factor."""

from datetime import timedelta

from django.http import HttpRequest
from django.utils import timezone

from apps.accounts.models import User
from apps.core.problems import SecondFactorNeeded, Unauthenticated

# Long enough to finish a task, and short enough that an unattended browser is of little use.
HIGH_IMPACT_WINDOW = timedelta(minutes=10)
# A working day.
STAFF_WINDOW = timedelta(hours=12)
SECOND_FACTOR_AT = "second_factor_at"


def signed_in_user(request: HttpRequest) -> User:
    if not isinstance(request.user, User):
        raise Unauthenticated
    return request.user


def note_second_factor(request: HttpRequest) -> None:
    request.session[SECOND_FACTOR_AT] = timezone.now().timestamp()


def require_second_factor(request: HttpRequest, within: timedelta = HIGH_IMPACT_WINDOW) -> None:
    if request.session.get(SECOND_FACTOR_AT, 0) < (timezone.now() - within).timestamp():
        raise SecondFactorNeeded
