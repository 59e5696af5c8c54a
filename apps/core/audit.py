"""The audit log. Record an entry in the same transaction as its change."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from apps.core.database import prepared
from apps.core.models import AuditEntry


class Event(StrEnum):
    """The kinds of audit entry. The values are stored."""

    ACCOUNT_CHANGED = "account.changed"
    ACCOUNT_CREATED = "account.created"
    ACCOUNT_DELETED = "account.deleted"
    ACCOUNT_RECOVERY_ALLOWED = "account.recovery_allowed"
    ACCOUNT_RECOVERY_REFUSED = "account.recovery_refused"
    ACCOUNT_SIGNED_IN = "account.signed_in"
    ACCOUNT_SIGN_IN_FAILED = "account.sign_in_failed"
    API_CALL = "api.call"
    AUTHORIZATION_CREATED = "authorization.created"
    BLOCK_CREATED = "block.created"
    BLOCK_LIFTED = "block.lifted"
    BREACH_FOUND = "breach.found"
    CANNED_REPLY_CHANGED = "canned_reply.changed"
    CASE_APPEALED = "case.appealed"
    CASE_ASSIGNED = "case.assigned"
    CASE_CHANGED = "case.changed"
    CASE_MESSAGE_ADDED = "case.message_added"
    CASE_NOTE_ADDED = "case.note_added"
    CASE_OPENED = "case.opened"
    CASE_RECORDS_ADDED = "case.records_added"
    CASE_REDACTED = "case.redacted"
    CASE_REPLIED = "case.replied"
    CASE_STATUS_CHANGED = "case.status_changed"
    CLAIM_ENDED = "claim.ended"
    CLAIM_GRANTED = "claim.granted"
    CLAIM_RESTORED = "claim.restored"
    CLAIM_SUSPENDED = "claim.suspended"
    CRAWLER_CLASS_ADDED = "crawler_class.added"
    CRAWLER_CLASS_CHANGED = "crawler_class.changed"
    CRAWLER_CLASS_RETIRED = "crawler_class.retired"
    DATABASE_RESTORED = "database.restored"
    DISPUTE_CHANGED = "dispute.changed"
    DISPUTE_OPENED = "dispute.opened"
    EXCLUSION_CREATED = "exclusion.created"
    EXCLUSION_EXTENDED = "exclusion.extended"
    EXCLUSION_REJECTED = "exclusion.rejected"
    EXCLUSION_STATUS_CHANGED = "exclusion.status_changed"
    FLEET_TOKEN_ISSUED = "fleet_token.issued"
    FLEET_TOKEN_REVOKED = "fleet_token.revoked"
    HISTORY_DECIDED = "history.decided"
    HISTORY_REQUESTED = "history.requested"
    INCIDENT_CHANGED = "incident.changed"
    INCIDENT_OPENED = "incident.opened"
    INSTANCE_RELEASED = "instance.released"
    INSTANCE_STARTED = "instance.started"
    INVITATION_ACCEPTED = "invitation.accepted"
    INVITATION_REVOKED = "invitation.revoked"
    INVITATION_SENT = "invitation.sent"
    KEY_ADDED = "key.added"
    KEY_WITHDRAWN = "key.withdrawn"
    LOG_CHECKED = "log.checked"
    LOG_CHECK_DELETED = "log_check.deleted"
    MAILBOX_CONFIRMED = "mailbox.confirmed"
    MAIL_DISCARDED = "mail.discarded"
    MAIL_FILED = "mail.filed"
    MEMBER_REMOVED = "member.removed"
    MEMBER_ROLE_CHANGED = "member.role_changed"
    NOTICE_CHANGED = "notice.changed"
    NOTIFICATIONS_CHANGED = "notifications.changed"
    ORGANISATION_CHANGED = "organisation.changed"
    ORGANISATION_CREATED = "organisation.created"
    ORGANISATION_DELETED = "organisation.deleted"
    ORGANISATION_EXPORTED = "organisation.exported"
    PAGE_READ = "page.read"
    QUOTA_CHANGED = "quota.changed"
    RECORDS_EXPIRED = "records.expired"
    RECORDS_EXPORTED = "records.exported"
    RECORDS_READ_BY_STAFF = "records.read_by_staff"
    RECORD_REDACTED = "record.redacted"
    RECORD_UNLOCKED = "record.unlocked"
    RECOVERY_CODES_REPLACED = "recovery_codes.replaced"
    REDACTION_DECIDED = "redaction.decided"
    REDACTION_REQUESTED = "redaction.requested"
    ROBOTS_REFRESH_REQUESTED = "robots_refresh.requested"
    REQUEST_ID_REUSED = "request_id.reused"
    SECOND_FACTOR_ADDED = "second_factor.added"
    SECOND_FACTOR_FAILED = "second_factor.failed"
    SECOND_FACTOR_REMOVED = "second_factor.removed"
    SERVICE_LEVEL_CHANGED = "service_level.changed"
    STAFF_ADDED = "staff.added"
    STAFF_LINK_ISSUED = "staff_link.issued"
    STAFF_REMOVED = "staff.removed"
    STAFF_TOKEN_ISSUED = "staff_token.issued"
    TOKEN_ISSUED = "token.issued"
    TOKEN_REVOKED = "token.revoked"
    TOKEN_ROTATED = "token.rotated"
    TRANSPARENCY_REPORT_CHANGED = "transparency_report.changed"
    WEBHOOK_ADDED = "webhook.added"
    WEBHOOK_CHANGED = "webhook.changed"
    WEBHOOK_REMOVED = "webhook.removed"


@dataclass(frozen=True)
class Actor:
    """Who an audit entry says acted, from which IP address and for which organisation."""

    name: str
    address: str | None = None
    tenant: UUID | None = None


SYSTEM = Actor("system")
COMMAND_LINE = Actor("command-line")


def record(actor: Actor, event: Event, subject: object, *, tenant: UUID | None = None, **detail: Any) -> None:
    """Add an audit entry. `tenant` defaults to the actor's, and `detail` is stored as JSON."""
    prepared.insert(_build_entry(actor, event, subject, tenant, detail))


def record_for_tenants(
    actor: Actor, event: Event, subject: object, details: Mapping[UUID | None, dict[str, Any]]
) -> None:
    """Add an entry for each tenant, with its own detail, in one statement."""
    AuditEntry.objects.bulk_create(
        _build_entry(actor, event, subject, tenant, detail) for tenant, detail in details.items()
    )


def _build_entry(
    actor: Actor, event: Event, subject: object, tenant: UUID | None, detail: dict[str, Any]
) -> AuditEntry:
    return AuditEntry(
        event=event,
        actor=actor.name,
        address=actor.address,
        tenant=tenant or actor.tenant,
        subject=str(subject),
        detail=detail,
    )
