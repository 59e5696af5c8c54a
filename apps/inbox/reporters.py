"""Who a case's reporter is, as far as a mail's address can tell."""

from apps.cases import notifications
from apps.cases.models import Case
from apps.tenants.models import Membership


def is_reporter(case: Case, address: str) -> bool:
    """Return whether the address is the complainant's, or that of the organisation or one of its members."""
    if not address or case.tenant is None:
        return bool(address) and address == case.complainant
    members = Membership.objects.filter(tenant=case.tenant, user__email=address)
    return address == case.tenant.contact_email or members.exists()


def can_write(case: Case) -> bool:
    """Return False once a case's reporter is erased, or no longer owns its sites."""
    return notifications.can_notify_reporter(case) and (
        case.tenant is None or bool(case.tenant.contact_email)
    )
