"""Every write to a case."""

from apps.cases.actions.assigning import assign, take_next
from apps.cases.actions.erasing import redact_case, redact_citations
from apps.cases.actions.filing import add_requests, open_case, open_complaint
from apps.cases.actions.following import add_reporter_message, appeal
from apps.cases.actions.working import add_private_note, change_status, mark_read, reply

__all__ = [
    "add_private_note",
    "add_reporter_message",
    "add_requests",
    "appeal",
    "assign",
    "change_status",
    "mark_read",
    "open_case",
    "open_complaint",
    "redact_case",
    "redact_citations",
    "reply",
    "take_next",
]
