"""Every write to a case, a canned reply or a service level. `bulk` has the steps on many cases at once."""

from apps.cases.actions.assignment import assign_case, take_next_case
from apps.cases.actions.complaints import open_complaint
from apps.cases.actions.configuration import delete_canned_reply, save_canned_reply, set_service_levels
from apps.cases.actions.merging import merge_case, unmerge_case
from apps.cases.actions.redaction import redact_case, redact_cited_records
from apps.cases.actions.reporter import add_reporter_message, appeal_case
from apps.cases.actions.reports import MissingSubject, add_requests, open_case
from apps.cases.actions.staff import (
    add_private_note,
    change_category,
    change_status,
    mark_read,
    rename_case,
    reply_to_case,
    require_transition,
)

__all__ = [
    "MissingSubject",
    "add_private_note",
    "add_reporter_message",
    "add_requests",
    "appeal_case",
    "assign_case",
    "change_category",
    "change_status",
    "delete_canned_reply",
    "mark_read",
    "merge_case",
    "open_case",
    "open_complaint",
    "redact_case",
    "redact_cited_records",
    "rename_case",
    "reply_to_case",
    "require_transition",
    "save_canned_reply",
    "set_service_levels",
    "take_next_case",
    "unmerge_case",
]
