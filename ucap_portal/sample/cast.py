"""The sample's clock and people."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from unittest import mock

from django.http import HttpRequest
from django.utils import timezone

from apps.accounts import actions as accounts
from apps.accounts import sessions
from apps.accounts.authentication import StaffCaller, UserCaller
from apps.accounts.models import StaffRole, User
from apps.core.audit import COMMAND_LINE
from apps.tenants import sites
from apps.tenants.access import MemberCaller
from apps.tenants.actions import enrollment, granting, organisations
from apps.tenants.models import Authorization, Method

_addresses = (f"198.51.100.{number % 250 + 1}" for number in count())


def ago(**period: float) -> datetime:
    return datetime.now(UTC) - timedelta(**period)


@contextmanager
def at(moment: datetime) -> Iterator[None]:
    ticks = (moment + timedelta(microseconds=tick) for tick in count())
    with mock.patch.object(timezone, "datetime", type("Past", (), {"now": lambda tz: next(ticks)})):
        yield


def browser_of(user: User | None = None) -> HttpRequest:
    request = HttpRequest()
    request.META["REMOTE_ADDR"] = next(_addresses)
    session = dict.fromkeys([sessions.SECOND_FACTOR_AT, sessions.MAILBOX_PROVED_AT], ago().timestamp())
    vars(request).update(user=user, session=session)
    return request


def staff_member(email: str, role: StaffRole) -> StaffCaller:
    return StaffCaller(accounts.add_staff(COMMAND_LINE, email, role), next(_addresses))


def organisation(domain: str) -> MemberCaller:
    """Its owner, who has proved the whole domain."""
    user = accounts.get_or_create_user(f"admin@{domain}")
    browser = browser_of(user)
    owner = MemberCaller(
        browser, organisations.create_organisation(UserCaller(user, browser), sites.domain_key(domain)).pk
    )
    prove(owner, sites.domain_key(domain))
    return owner


def prove(owner: MemberCaller, site: str) -> Authorization:
    authorization = enrollment.start_or_resume_authorization(owner, site, Method.DNS)
    granting.grant_or_dispute(authorization)
    return authorization
