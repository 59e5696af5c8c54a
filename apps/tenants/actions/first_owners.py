"""Giving a first owner to an organisation that enrolled through the API."""

from django.db import transaction

from apps.accounts.access import find_user_by_email
from apps.accounts.actions import get_or_create_user
from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, Invalid
from apps.tenants import access, events, mailbox_risk, notices
from apps.tenants.actions import locking
from apps.tenants.models import Membership, Role, Tenant


def confirm_contact(actor: Actor, tenant: Tenant) -> None:
    """Mark the contact address as confirmed, and make its account the owner if that is safe."""
    if Tenant.objects.filter(pk=tenant.pk, contact_confirmed=False).update(contact_confirmed=True):
        user = get_or_create_user(tenant.contact_email)
        if mailbox_risk.can_join(user, tenant.uuid):
            Membership.objects.get_or_create(tenant=tenant, user=user, defaults={"role": Role.OWNER})
        else:
            notices.notify_owners(tenant, events.OwnerRefused(tenant.uuid))
        audit.record(actor, Event.MAILBOX_CONFIRMED, tenant.uuid, tenant=tenant.uuid)


@transaction.atomic
def appoint_owner(staff: StaffCaller, tenant: Tenant, email: str, reason: str) -> None:
    """Make an account the owner of an organisation whose contact could not become its owner."""
    staff.require_permission(StaffPermission.DECIDE)
    staff.require_second_factor()
    locking.lock_members(tenant.uuid)
    if not access.needs_owner(tenant):
        raise Conflict("This organisation already has an owner, or has no contact to tell.")
    user = find_user_by_email(staff, email)
    if user is None:
        raise Invalid({"/email": "No account has that address. Ask them to sign up first."})
    if user == staff.user:
        raise Invalid({"/email": "You cannot name yourself. Ask a colleague."})
    if not mailbox_risk.can_join(user, tenant.uuid):
        raise Invalid({"/email": "That address's domain has changed hands. Ask them for another."})
    Membership.objects.create(tenant=tenant, user=user, role=Role.OWNER)
    audit.record(staff.actor, Event.MEMBER_ROLE_CHANGED, user.uuid, tenant=tenant.uuid, role=Role.OWNER)
    # This is a separate entry, because the organisation reads its own log and the reason is only for staff.
    audit.record(staff.actor, Event.ORGANISATION_CHANGED, tenant.uuid, owner=str(user.uuid), reason=reason)
    notices.notify_owners(tenant, events.OwnerAppointed(owner=user.email))
