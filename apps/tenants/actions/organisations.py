"""Creating organisations, and changing their details and members."""

from django.db import transaction

from apps.accounts.authentication import StaffCaller, UserCaller
from apps.accounts.models import User
from apps.accounts.roles import StaffPermission
from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import Conflict, require_found
from apps.core.quotas import Quota
from apps.tenants import access, notices
from apps.tenants.access import MANAGE, MemberCaller, SiteCaller, TokenCaller
from apps.tenants.actions import locking, tokens
from apps.tenants.models import Authorization, Invitation, Membership, Role, Tenant

# Anyone can create organisations, so each person may own only a few that have proved no site.
MAX_UNPROVEN = 3
NEW_ORGANISATIONS = Quota("new organisations", 20)


@transaction.atomic
def create_organisation(caller: UserCaller, site: str) -> Tenant:
    """Create an organisation that the user owns.

    It is named after `site` until it proves a site or its owners choose a name.
    """
    user = caller.user
    # Counting the quota locks its row, so one person's concurrent calls run one at a time.
    NEW_ORGANISATIONS.consume(user.uuid)
    if Membership.objects.filter(user=user, role=Role.OWNER, tenant__claim=None).count() >= MAX_UNPROVEN:
        raise Conflict(
            f"You own {MAX_UNPROVEN} organisations with no proven site. Add the site to one of those.",
            code="too_many_organisations",
        )
    tenant = Tenant.objects.create(
        contact_email=user.email, contact_confirmed=True, first_domain=notices.registrable_domain_of(site)
    )
    Membership.objects.create(tenant=tenant, user=user, role=Role.OWNER)
    audit.record(caller.actor, Event.ORGANISATION_CREATED, tenant.uuid, tenant=tenant.uuid)
    return tenant


@transaction.atomic
def rename_organisation(caller: MemberCaller, name: str) -> None:
    caller.require_permission(MANAGE)
    Tenant.objects.filter(pk=caller.tenant_id).update(name=name)
    audit.record(
        caller.actor,
        Event.ORGANISATION_CHANGED,
        caller.tenant_id,
        name=name,
        was={"name": caller.tenant.name},
    )


@transaction.atomic
def change_contact(caller: MemberCaller, membership: Membership) -> None:
    """Make a member's address the organisation's contact address."""
    caller.require_permission(MANAGE)
    # The contact is the one who is notified of disputes.
    caller.require_second_factor()
    _set_contact(caller.actor, _lock_membership(caller, membership))


@transaction.atomic
def update_contact_address(actor: Actor, user: User, former: str) -> None:
    """Move the contact address of the user's organisations from `former` to their new address."""
    for membership in Membership.objects.filter(user=user, tenant__contact_email=former):
        _set_contact(actor, membership)


@transaction.atomic
def change_role(caller: MemberCaller, membership: Membership, role: str) -> None:
    """Change a member's role, narrow their tokens to it, and delete the invitations that they sent."""
    caller.require_permission(MANAGE)
    membership = _lock_membership(caller, membership)
    if role == membership.role:
        return
    _require_another_owner(membership)
    if role != Role.READ_ONLY or membership.role == Role.OWNER:
        caller.require_second_factor()
    was, membership.role = membership.role, role
    membership.save(update_fields=["role"])
    tokens.narrow_members_tokens(caller.actor, membership)
    Invitation.objects.filter(invited_by=membership).delete()
    audit.record(caller.actor, Event.MEMBER_ROLE_CHANGED, membership.user.uuid, role=role, was=was)


@transaction.atomic
def end_membership(caller: SiteCaller, membership: Membership) -> None:
    """Remove a member, at their own request or that of an owner or the organisation's first token."""
    if isinstance(caller, TokenCaller):
        access.require_first_token(caller)
    elif membership.user_id != caller.person_id:
        caller.require_permission(MANAGE)
    membership = _lock_membership(caller, membership)
    _require_another_owner(membership)
    if membership.role == Role.OWNER:
        caller.require_second_factor()
    delete_membership(caller.actor, membership)


@transaction.atomic
def delete_membership(actor: Actor, membership: Membership) -> None:
    """Delete a membership, with the member's own tokens and invitations, without a permission check.

    The organisation's tokens stay. If the member was the contact, the longest-standing owner becomes it.
    """
    tokens.revoke_members_tokens(actor, membership)
    membership = require_found(
        Membership.objects.filter(pk=membership.pk).select_related("tenant", "user").first()
    )
    _require_another_owner(membership)
    tenant = membership.tenant
    audit.record(actor, Event.MEMBER_REMOVED, membership.user.uuid, tenant=tenant.uuid)
    membership.delete()
    contact_stays = tenant.membership_set.filter(user__email=tenant.contact_email).exists()
    if tenant.contact_confirmed and not contact_stays and (owner := access.list_owners(tenant.uuid).first()):
        _set_contact(actor, owner)


@transaction.atomic
def set_quota_factor(staff: StaffCaller, tenant: Tenant, factor: int) -> None:
    """Set the number by which each of an organisation's daily quotas is multiplied."""
    staff.require_permission(StaffPermission.DECIDE)
    # The admin's form has already changed the instance.
    was = {"factor": Tenant.objects.select_for_update().get(pk=tenant.pk).quota_factor}
    tenant.quota_factor = factor
    tenant.save(update_fields=["quota_factor"])
    audit.record(staff.actor, Event.QUOTA_CHANGED, tenant.uuid, tenant=tenant.uuid, factor=factor, was=was)


def _lock_membership(caller: SiteCaller, membership: Membership) -> Membership:
    """Take the members lock, check the caller again, and return the membership's current row."""
    locking.lock_members(caller.tenant_id)
    caller.require_valid_credential()
    return require_found(Membership.objects.filter(pk=membership.pk, tenant_id=caller.tenant_id).first())


def _require_another_owner(leaving: Membership) -> None:
    if access.is_last_owner(leaving):
        raise Conflict(
            "An organisation keeps at least one owner. Make someone else an owner first.", code="last_owner"
        )


def _set_contact(actor: Actor, membership: Membership) -> None:
    tenant_id, address = membership.tenant_id, membership.user.email
    Authorization.objects.filter(tenant_id=tenant_id).update(contact_email=address)
    Tenant.objects.filter(pk=tenant_id).update(contact_email=address, contact_confirmed=True)
    audit.record(
        actor, Event.ORGANISATION_CHANGED, tenant_id, tenant=tenant_id, contact=str(membership.user.uuid)
    )


def leave_organisations(actor: Actor, user: User) -> None:
    """Delete the memberships of an account that is being deleted. Raise Conflict if it is a last owner."""
    memberships = list(Membership.objects.filter(user=user).select_related("tenant").order_by("tenant_id"))
    if names := [str(each.tenant) for each in memberships if access.is_last_owner(each)]:
        raise Conflict(
            f"You are the only owner of {', '.join(names)}. Make someone else an owner, or delete it.",
            code="last_owner",
        )
    for membership in memberships:
        delete_membership(actor, membership)
