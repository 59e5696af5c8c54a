"""Who did what. A change and its entry share a transaction."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any
from uuid import UUID

from apps.core import prepared
from apps.core.models import AuditEntry


class Event(StrEnum):
    API_CALL = "api.call"
    AUTHORIZATION_CREATED = "authorization.created"
    BREACH_FOUND = "breach.found"
    CASE_MESSAGE_ADDED = "case.message_added"
    CASE_NOTE_ADDED = "case.note_added"
    CASE_OPENED = "case.opened"
    CASE_REDACTED = "case.redacted"
    CASE_STATUS_CHANGED = "case.status_changed"
    CLAIM_ENDED = "claim.ended"
    CLAIM_GRANTED = "claim.granted"
    CLAIM_RESTORED = "claim.restored"
    CLAIM_SUSPENDED = "claim.suspended"
    CRAWLER_CLASS_ADDED = "crawler_class.added"
    CRAWLER_CLASS_CHANGED = "crawler_class.changed"
    DATABASE_RESTORED = "database.restored"
    DISPUTE_CHANGED = "dispute.changed"
    DISPUTE_OPENED = "dispute.opened"
    EXCLUSION_CREATED = "exclusion.created"
    EXCLUSION_STATUS_CHANGED = "exclusion.status_changed"
    FLEET_TOKEN_ISSUED = "fleet_token.issued"
    FLEET_TOKEN_REVOKED = "fleet_token.revoked"
    HISTORY_DECIDED = "history.decided"
    HISTORY_REQUESTED = "history.requested"
    INSTANCE_RELEASED = "instance.released"
    INSTANCE_STARTED = "instance.started"
    KEY_ADDED = "key.added"
    KEY_WITHDRAWN = "key.withdrawn"
    MAILBOX_CONFIRMED = "mailbox.confirmed"
    MEMBER_REMOVED = "member.removed"
    QUOTA_CHANGED = "quota.changed"
    RECORD_REDACTED = "record.redacted"
    RECORD_UNLOCKED = "record.unlocked"
    RECORDS_EXPIRED = "records.expired"
    REDACTION_DECIDED = "redaction.decided"
    REDACTION_REQUESTED = "redaction.requested"
    REQUEST_ID_REUSED = "request_id.reused"
    STAFF_ADDED = "staff.added"
    STAFF_REMOVED = "staff.removed"
    STAFF_TOKEN_ISSUED = "staff_token.issued"
    TOKEN_ISSUED = "token.issued"
    TOKEN_REVOKED = "token.revoked"
    TOKEN_ROTATED = "token.rotated"


@dataclass(frozen=True)
class Actor:
    name: str
    address: str | None = None
    tenant: UUID | None = None


SYSTEM = Actor("system")
COMMAND_LINE = Actor("command-line")


def record(actor: Actor, event: Event, subject: object, *, tenant: UUID | None = None, **detail: Any) -> None:
    entry = AuditEntry(
        event=event,
        actor=actor.name,
        address=actor.address,
        tenant=tenant or actor.tenant,
        subject=str(subject),
        detail=detail,
    )
    prepared.insert(entry)
