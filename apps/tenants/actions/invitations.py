"""Sending, revoking and answering invitations.

Anyone can sign up and send one, so the mail holds nothing that its sender wrote.
"""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.accounts.authentication import UserCaller
from apps.core import audit
from apps.core.audit import Event
from apps.core.mail import outbox
from apps.core.mail.addresses import fold_mailbox
from apps.core.problems import Conflict, Invalid
from apps.core.quotas import Quota
from apps.tenants import access, mailbox_risk, quotas
from apps.tenants.access import MANAGE, MemberCaller
from apps.tenants.actions import locking
from apps.tenants.models import Invitation, Membership, Role

LIFETIME = timedelta(days=7)
# This counts all senders. Past it, an invitation is still valid, and is shown when its invitee signs in.
MAILS_TO_A_MAILBOX = Quota("invitations to a mailbox", 5)


@transaction.atomic
def invite_member(caller: MemberCaller, email: str, role: str) -> bool:
    """Invite an address, replacing any earlier invitation to it. Return whether it was mailed."""
    caller.require_permission(MANAGE)
    locking.lock_members(caller.tenant_id)
    caller.require_valid_credential()
    if access.list_members(caller).filter(user__email=email).exists():
        raise Invalid({"/email": "That person is already a member."})
    # The invitee could set up a second factor of their own, and then do what this caller may not do without
    # one.
    if role != Role.READ_ONLY:
        caller.require_second_factor()
    (quotas.INVITATIONS if caller.tenant.is_proven else quotas.UNPROVEN_INVITATIONS).consume(caller)
    invitation, _ = Invitation.objects.update_or_create(
        tenant=caller.tenant,
        email=email,
        defaults={"role": role, "invited_by": caller.membership, "expires_at": timezone.now() + LIFETIME},
    )
    audit.record(caller.actor, Event.INVITATION_SENT, invitation.uuid, email=email, role=role)
    if MAILS_TO_A_MAILBOX.increment(fold_mailbox(email)):
        return False
    outbox.send(email, "invitation", link=invitation.link, days=LIFETIME.days)
    return True


@transaction.atomic
def revoke_invitation(caller: MemberCaller, invitation: Invitation) -> None:
    caller.require_permission(MANAGE)
    locking.lock_members(caller.tenant_id)
    audit.record(
        caller.actor, Event.INVITATION_REVOKED, access.get_sent_invitation(caller, invitation.uuid).uuid
    )
    invitation.delete()


@transaction.atomic
def answer_invitation(caller: UserCaller, invitation: Invitation, *, accept: bool) -> None:
    """Accept or decline an invitation, and delete it."""
    locking.lock_members(invitation.tenant_id)
    invitation = access.get_received_invitation(caller, invitation.uuid)
    if accept and not mailbox_risk.can_join(caller.user, invitation.tenant_id):
        raise Conflict(
            "This address's domain has changed hands, so this account cannot join. "
            "Ask to be invited at another address.",
            code="mailbox_in_doubt",
        )
    if accept:
        Membership.objects.get_or_create(
            tenant_id=invitation.tenant_id, user=caller.user, defaults={"role": invitation.role}
        )
    event = Event.INVITATION_ACCEPTED if accept else Event.INVITATION_REVOKED
    audit.record(caller.actor, event, invitation.uuid, tenant=invitation.tenant_id, role=invitation.role)
    invitation.delete()


def delete_expired_invitations() -> None:
    Invitation.objects.filter(expires_at__lte=timezone.now()).delete()
