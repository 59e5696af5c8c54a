"""How an organisation that enrolled through the API gets its first owner."""

from django.db import transaction

from apps.accounts.access import find_user_by_email
from apps.accounts.actions import get_or_create_user
from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, Invalid
from apps.tenants import access, events, notices, recovery
from apps.tenants.actions import locking
from apps.tenants.models import Membership, Role, Tenant


def confirm_contact(actor: Actor, tenant: Tenant) -> None:
    """The person who reads the contact mailbox becomes the owner."""
    if Tenant.objects.filter(pk=tenant.pk, contact_confirmed=False).update(contact_confirmed=True):
        user = get_or_create_user(tenant.contact_email)
        if recovery.can_join(user, tenant.uuid):
            Membership.objects.get_or_create(tenant=tenant, user=user, defaults={"role": Role.OWNER})
        else:
            notices.notify_owners(tenant, events.OwnerRefused(tenant.uuid))
        audit.record(actor, Event.MAILBOX_CONFIRMED, tenant.uuid, tenant=tenant.uuid)


@transaction.atomic
def appoint_owner(staff: StaffCaller, tenant: Tenant, email: str, reason: str) -> None:
    """For one whose contact could not become its owner."""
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
    if not recovery.can_join(user, tenant.uuid):
        raise Invalid({"/email": "That address's domain has changed hands. Ask them for another."})
    Membership.objects.create(tenant=tenant, user=user, role=Role.OWNER)
    audit.record(staff.actor, Event.MEMBER_ROLE_CHANGED, user.uuid, tenant=tenant.uuid, role=Role.OWNER)
    # Apart, because the organisation reads its own log, and the reason is for staff.
    audit.record(staff.actor, Event.ORGANISATION_CHANGED, tenant.uuid, owner=str(user.uuid), reason=reason)
    notices.notify_owners(tenant, events.OwnerAppointed(owner=user.email))
