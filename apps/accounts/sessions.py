"""Session state: who is signed in, and when they last proved it by each method."""

from datetime import timedelta

from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.http import HttpRequest
from django.utils import timezone

from apps.accounts import mailbox_trust
from apps.accounts.models import User
from apps.core.problems import MailedCodeNeeded, SecondFactorNeeded, Unauthenticated

# Long enough to finish a task, and short enough that an unattended browser is of little use.
HIGH_IMPACT_WINDOW = timedelta(minutes=10)
# Staff enter their second factor once per working day.
STAFF_WINDOW = timedelta(hours=12)
# Long enough to sign up, prove a site and reach the first step that needs a second factor.
MAILBOX_WINDOW = timedelta(hours=1)
# How long a session outlives its owner's removal at the single sign-on provider.
SIGN_ON_WINDOW = timedelta(hours=1)
SECOND_FACTOR_AT = "second_factor_at"
IDENTIFIED_AT = "identified_at"
MAILBOX_PROVED_AT = "mailbox_proved_at"
SIGNED_ON_AT = "signed_on_at"
STAFF_LINK_AT = "staff_link_at"
LINK_SENT_TO = "link_sent_to"
LINK_ONLY_TO_AN_ACCOUNT = "link_only_to_an_account"


def get_signed_in_user(request: HttpRequest) -> User:
    """Return the session's user, or raise Unauthenticated."""
    if not isinstance(request.user, User) or needs_sign_on(request):
        raise Unauthenticated
    return request.user


def needs_sign_on(request: HttpRequest) -> bool:
    """Return whether the provider must confirm this member of staff before the session is used again."""
    if not (isinstance(request.user, User) and request.user.uses_single_sign_on):
        return False
    # A link from the command line is the way in while the provider is down.
    return not (
        is_recent(request, SIGNED_ON_AT, SIGN_ON_WINDOW) or is_recent(request, STAFF_LINK_AT, STAFF_WINDOW)
    )


def record_link_request(request: HttpRequest, email: str, *, sent: bool) -> None:
    """Record where a password link was asked for, so that the next page can say."""
    request.session.update({LINK_SENT_TO: email, LINK_ONLY_TO_AN_ACCOUNT: not sent})
    if not request.user.is_authenticated:
        # The address may be a bystander's, and is of no use once the link has expired.
        request.session.set_expiry(settings.PASSWORD_RESET_TIMEOUT)


def record_mailbox_proof(request: HttpRequest) -> None:
    request.session[MAILBOX_PROVED_AT] = timezone.now().timestamp()


def has_mailbox_proof(request: HttpRequest) -> bool:
    """Return whether the user has recently confirmed their mailbox, or staff have waived that."""
    waived = mailbox_trust.is_proof_waived(get_signed_in_user(request))
    return waived or is_recent(request, MAILBOX_PROVED_AT, MAILBOX_WINDOW)


def record_second_factor(request: HttpRequest) -> None:
    request.session[SECOND_FACTOR_AT] = timezone.now().timestamp()


def require_second_factor(request: HttpRequest, within: timedelta = HIGH_IMPACT_WINDOW) -> None:
    if not is_recent(request, SECOND_FACTOR_AT, within):
        raise SecondFactorNeeded


def require_mailbox_or_second_factor(request: HttpRequest) -> None:
    """Raise unless the user has recently entered their second factor, or confirmed a trusted mailbox.

    Staff's waiver of a mailed code does not count, since it shows nothing about who is signed in.
    """
    if is_recent(request, SECOND_FACTOR_AT):
        return
    user = get_signed_in_user(request)
    if mailbox_trust.find_distrust_reason(user):
        raise SecondFactorNeeded
    if not is_recent(request, MAILBOX_PROVED_AT, MAILBOX_WINDOW):
        raise SecondFactorNeeded if user.has_second_factor else MailedCodeNeeded


def record_authentication(request: HttpRequest) -> None:
    """Record that the user has just signed in, or entered their password again."""
    request.session[IDENTIFIED_AT] = timezone.now().timestamp()


def is_recent(request: HttpRequest, key: str, within: timedelta = HIGH_IMPACT_WINDOW) -> bool:
    """Return whether the timestamp under a session key is no older than `within`."""
    return bool(request.session.get(key, 0) >= (timezone.now() - within).timestamp())


def set_fixed_expiry(request: HttpRequest) -> None:
    """Make the session expire a fixed time after sign-in, however much it is used."""
    # Pass a date, because Django would count a number of seconds from the session's last change.
    request.session.set_expiry(timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE))


def record_sign_in(request: HttpRequest, method: str) -> None:
    record_authentication(request)
    if method != "password":
        record_mailbox_proof(request)
    if method == "oidc":
        request.session[SIGNED_ON_AT] = timezone.now().timestamp()
    if method == "staff_link":
        request.session[STAFF_LINK_AT] = timezone.now().timestamp()


def keep_signed_in(request: HttpRequest) -> None:
    """Keep this session valid after an action that ended all of the user's sessions."""
    update_session_auth_hash(request, get_signed_in_user(request))
