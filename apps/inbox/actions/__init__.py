"""Every write to received mail."""

from apps.inbox.actions.erasure import delete_expired_mail, erase_mail_in_cases
from apps.inbox.actions.receiving import InboxFull, receive_mail
from apps.inbox.actions.staff import add_mail_to_case, discard_mail, open_case_from_mail

__all__ = [
    "InboxFull",
    "add_mail_to_case",
    "delete_expired_mail",
    "discard_mail",
    "erase_mail_in_cases",
    "open_case_from_mail",
    "receive_mail",
]
