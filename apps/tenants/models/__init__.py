"""Organisations, their members and tokens, and their claims on sites."""

from apps.tenants.models.claims import Claim, Decision, HistoryRequest, Method
from apps.tenants.models.enrollment import Authorization, AuthorizationStatus, Dispute, DisputeStatus
from apps.tenants.models.organisations import Invitation, MailChoice, Membership, Role, Tenant, Topic
from apps.tenants.models.tokens import DEFAULT_PERMISSIONS, Permission, SiteToken, UsedNonce

__all__ = [
    "DEFAULT_PERMISSIONS",
    "Authorization",
    "AuthorizationStatus",
    "Claim",
    "Decision",
    "Dispute",
    "DisputeStatus",
    "HistoryRequest",
    "Invitation",
    "MailChoice",
    "Membership",
    "Method",
    "Permission",
    "Role",
    "SiteToken",
    "Tenant",
    "Topic",
    "UsedNonce",
]
