"""Adding files to a case, and removing them."""

from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Count, Sum
from django.template.defaultfilters import filesizeformat
from django.utils import timezone

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases import limits
from apps.cases.attachments import NewFile, attachment_deleted, clean_name
from apps.cases.models import Attachment, Case, HistoryEntry, PrivateNote
from apps.core import audit
from apps.core.problems import Invalid


def save_attachments(
    case: Case, files: Sequence[NewFile], to: HistoryEntry | PrivateNote, *, from_staff: bool = False
) -> None:
    """Add files to an entry or a note of a locked case, or raise Invalid. The caller checks permission."""
    if not files:
        return
    if problem := check_room(case, files, from_staff=from_staff):
        raise Invalid({"/attachments": problem})
    for file in files:
        case.attachments.create(
            entry=to if isinstance(to, HistoryEntry) else None,
            note=to if isinstance(to, PrivateNote) else None,
            from_staff=from_staff,
            name=clean_name(file.name),
            size=len(file.content),
            content=file.content,
        )


def check_room(case: Case, files: Sequence[NewFile], *, from_staff: bool = False) -> str:
    """Return why one message's files do not fit in the case, or "" if they do."""
    size = sum(len(file.content) for file in files)
    if problem := check_message_limits(len(files), size):
        return problem
    stored = case.attachments.filter(from_staff=from_staff).aggregate(
        count=Count("pk"), bytes=Sum("size", default=0)
    )
    if (
        stored["count"] + len(files) > limits.MAX_ATTACHMENTS_IN_CASE
        or stored["bytes"] + size > limits.MAX_ATTACHMENT_BYTES_IN_CASE
    ):
        return (
            f"This case has no room for these files. It takes {limits.MAX_ATTACHMENTS_IN_CASE} files, "
            f"and {filesizeformat(limits.MAX_ATTACHMENT_BYTES_IN_CASE)} in all."
        )
    if case.unverified and not from_staff:
        recent = Attachment.objects.filter(
            created_at__gt=timezone.now() - timedelta(days=1), from_staff=False, case__tenant=None
        )
        used = recent.aggregate(bytes=Sum("size", default=0))["bytes"]
        if used + size > limits.MAX_COMPLAINT_ATTACHMENT_BYTES_A_DAY:
            return "We cannot take more files today. Send your message without them, and add them tomorrow."
    return ""


def check_message_limits(count: int, size: int) -> str:
    """Return why this many files of this total size are too much for one message, or "" if they are not."""
    if count > limits.MAX_ATTACHMENTS:
        return f"Choose at most {limits.MAX_ATTACHMENTS} files, or put them in one zip file."
    if size > limits.MAX_ATTACHMENT_BYTES:
        return (
            f"The files must be at most {filesizeformat(limits.MAX_ATTACHMENT_BYTES)} together. "
            "Compress them, or send fewer."
        )
    return ""


@transaction.atomic
def delete_attachment(staff: StaffCaller, attachment: Attachment) -> None:
    """Delete one file, such as one that was sent by mistake. The audit entry does not name it."""
    staff.require_permission(StaffPermission.DECIDE)
    case, uuid = attachment.case, str(attachment.uuid)
    attachment.delete()
    attachment_deleted.send(Attachment, attachment=attachment)
    audit.record(staff.actor, audit.Event.CASE_CHANGED, case.uuid, tenant=case.tenant_id, deleted_file=uuid)
