"""A case's statuses, and the changes allowed between them. A reporter can only reopen a case."""

from django.db import models


class Status(models.TextChoices):
    RECEIVED = "received"
    TRIAGING = "triaging"
    INVESTIGATING = "investigating"
    RESOLVED = "resolved"
    CLOSED_NO_FINDING = "closed_no_finding", "Closed, no finding"
    INSUFFICIENT_EVIDENCE = "insufficient_evidence", "Insufficient evidence"


CLOSED = (Status.RESOLVED, Status.CLOSED_NO_FINDING, Status.INSUFFICIENT_EVIDENCE)

TRANSITIONS: dict[str, tuple[Status, ...]] = {
    Status.RECEIVED: (Status.TRIAGING, Status.INVESTIGATING, *CLOSED),
    Status.TRIAGING: (Status.INVESTIGATING, *CLOSED),
    Status.INVESTIGATING: CLOSED,
    # To change an outcome, staff reopen the case.
    **dict.fromkeys(CLOSED, (Status.INVESTIGATING,)),
}

# A case that has had an answer is no longer just received.
ON_FIRST_REPLY = Status.TRIAGING
ON_EVIDENCE = Status.INVESTIGATING
EVIDENCE_MESSAGE = "We have your new evidence, and will look at this again."
ON_APPEAL = Status.INVESTIGATING
APPEAL_MESSAGE = "We have your appeal, and will look at this again."

# What the reporter reads when staff write nothing.
STANDARD_MESSAGES: dict[str, str] = {
    Status.RECEIVED: "We have received your report.",
    Status.TRIAGING: "We are assessing your report.",
    Status.INVESTIGATING: "We are investigating.",
    Status.RESOLVED: "We have dealt with this.",
    Status.CLOSED_NO_FINDING: "We investigated, and found nothing to act on.",
    Status.INSUFFICIENT_EVIDENCE: "We need more evidence. Send us what you have, and we will look again.",
}
