"""What the inbox does when the apps below it announce something."""

from typing import Any

from apps.cases.correspondence import find_case_by_tag
from apps.cases.models import Attachment
from apps.inbox import reporters
from apps.inbox.actions.filing import record_bounce
from apps.inbox.automatic import Failure, shorten_reason
from apps.inbox.models import ReceivedMail


def record_abandoned_mail(recipient: str, headers: dict[str, str], reason: str, **signal: Any) -> None:
    """Show a mail that the outbox gave up on as a bounce of its case."""
    case = find_case_by_tag(headers.get("References", ""))
    if case and reporters.can_write(case):
        record_bounce(case, Failure(recipient, shorten_reason(reason)))


def erase_original_of_attachment(attachment: Attachment, **signal: Any) -> None:
    """Erase the original of the mail that brought a deleted file, as it holds another copy."""
    ReceivedMail.objects.filter(
        case=attachment.case_id, entry=attachment.entry_id, note=attachment.note_id
    ).update(original=None, preview=None, has_original=False, files_left_out=0)
