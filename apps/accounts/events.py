"""The events that the staff's webhooks are told about."""

from dataclasses import dataclass
from uuid import UUID

from django.db import models
from django.dispatch import Signal

# Sent with `event`, in the event's transaction.
staff_event_announced = Signal()


class StaffEventType(models.TextChoices):
    CASE_OPENED = "case.opened", "New report"
    COMPLAINT_OPENED = "complaint.opened", "New unverified complaint"
    REPORTER_REPLIED = "case.reporter_replied", "A reporter replied"
    CASE_APPEALED = "case.appealed", "A case was appealed"
    DEADLINE_MISSED = "case.deadline_missed", "A case missed its deadline"
    SPIKE = "alert.spike", "A spike of reports"
    BREACH = "alert.breach", "A breach of an exclusion, limit or block"
    ID_REUSED = "alert.request_id_reused", "A crawler reused a request id"
    DISPUTE_OPENED = "dispute.opened", "A dispute was opened"
    DISPUTE_REFERRED = "dispute.needs_decision", "A dispute needs a decision"
    HISTORY_REQUESTED = "history_request.opened", "A request for earlier records"
    REDACTION_REQUESTED = "redaction_request.opened", "A request for redaction"


@dataclass(frozen=True)
class StaffEvent:
    """Something that happened. It leaves the portal, so `facts` holds no message, path or email address."""

    type: StaffEventType
    subject: UUID
    url: str
    facts: dict[str, str | int]


def announce_to_staff(type: StaffEventType, subject: UUID, url: str, **facts: str | int) -> None:
    """Queue an event for the staff's webhooks. `url` is the console's page about `subject`."""
    staff_event_announced.send(StaffEvent, event=StaffEvent(type, subject, url, facts))
