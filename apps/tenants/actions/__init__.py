"""Every write to organisations, sites, members and tokens, with its permission check and audit row."""

from apps.tenants.actions.claims import (
    recheck_claim_if_due,
    release_claim,
    remove_site,
    request_claim_recheck,
)
from apps.tenants.actions.disputes import (
    advance_dispute_if_due,
    decide_dispute,
    dismiss_dispute,
    hand_over_site,
    request_dispute_check,
)
from apps.tenants.actions.enrollment import (
    cancel_authorization,
    check_authorization,
    renew_and_check_authorization,
    request_authorization_check,
    start_authorization,
    start_or_resume_authorization,
)
from apps.tenants.actions.first_owners import appoint_owner
from apps.tenants.actions.granting import grant_or_dispute
from apps.tenants.actions.history import decide_history_request, request_history
from apps.tenants.actions.invitations import (
    answer_invitation,
    delete_expired_invitations,
    invite_member,
    revoke_invitation,
)
from apps.tenants.actions.locking import lock_members, lock_ownership
from apps.tenants.actions.mail_preferences import set_mail_topics
from apps.tenants.actions.mailboxes import MAX_WRONG_CODES, confirm_mailbox
from apps.tenants.actions.organisations import (
    change_contact,
    change_role,
    create_organisation,
    end_membership,
    leave_organisations,
    rename_organisation,
    set_quota_factor,
    update_contact_address,
)
from apps.tenants.actions.token_expiries import send_token_expiry_warnings
from apps.tenants.actions.tokens import (
    TOKEN_LIFETIME,
    TokenSpec,
    issue_child_token,
    issue_first_token,
    issue_token_as_member,
    revoke_token,
    rotate_token,
    rotate_token_as_member,
)

__all__ = [
    "MAX_WRONG_CODES",
    "TOKEN_LIFETIME",
    "TokenSpec",
    "advance_dispute_if_due",
    "answer_invitation",
    "appoint_owner",
    "cancel_authorization",
    "change_contact",
    "change_role",
    "check_authorization",
    "confirm_mailbox",
    "create_organisation",
    "decide_dispute",
    "decide_history_request",
    "delete_expired_invitations",
    "dismiss_dispute",
    "end_membership",
    "grant_or_dispute",
    "hand_over_site",
    "invite_member",
    "issue_child_token",
    "issue_first_token",
    "issue_token_as_member",
    "leave_organisations",
    "lock_members",
    "lock_ownership",
    "recheck_claim_if_due",
    "release_claim",
    "remove_site",
    "rename_organisation",
    "renew_and_check_authorization",
    "request_authorization_check",
    "request_claim_recheck",
    "request_dispute_check",
    "request_history",
    "revoke_invitation",
    "revoke_token",
    "rotate_token",
    "rotate_token_as_member",
    "send_token_expiry_warnings",
    "set_mail_topics",
    "set_quota_factor",
    "start_authorization",
    "start_or_resume_authorization",
    "update_contact_address",
]
