"""Creates the sample's staff and organisations."""

from itertools import count

from django.http import HttpRequest

from apps.accounts import actions as accounts
from apps.accounts import sessions
from apps.accounts.authentication import StaffCaller, UserCaller
from apps.accounts.models import StaffRole, User
from apps.core.audit import COMMAND_LINE
from apps.tenants import actions as tenant_actions
from apps.tenants import sites
from apps.tenants.access import MemberCaller
from apps.tenants.models import Authorization, Method
from ucap_portal.sample.clock import ago

_addresses = (f"198.51.100.{number % 250 + 1}" for number in count())


def build_request(user: User | None = None) -> HttpRequest:
    """Return a request from a new address, whose session has just passed every check."""
    request = HttpRequest()
    request.META["REMOTE_ADDR"] = next(_addresses)
    session = dict.fromkeys([sessions.SECOND_FACTOR_AT, sessions.MAILBOX_PROVED_AT], ago().timestamp())
    vars(request).update(user=user, session=session)
    return request


def create_staff_member(email: str, role: StaffRole) -> StaffCaller:
    return StaffCaller(accounts.add_staff(COMMAND_LINE, email, role), next(_addresses))


def create_organisation(domain: str) -> MemberCaller:
    """Create an organisation that has proved the whole domain, and return its owner."""
    user = accounts.get_or_create_user(f"admin@{domain}")
    browser = build_request(user)
    owner = MemberCaller(
        browser, tenant_actions.create_organisation(UserCaller(user, browser), sites.domain_key(domain)).pk
    )
    prove_site(owner, sites.domain_key(domain))
    return owner


def prove_site(owner: MemberCaller, site: str) -> Authorization:
    """Grant the site without checking any proof or, if another organisation holds it, open a dispute."""
    authorization = tenant_actions.start_or_resume_authorization(owner, site, Method.DNS)
    tenant_actions.grant_or_dispute(authorization)
    return authorization
