"""Authorised reads of received mail."""

from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.access import find_case_for_staff, visible_cases
from apps.cases.models import Case
from apps.core.problems import Invalid, require_found
from apps.inbox.imap import get_mailbox_name
from apps.inbox.models import Mailbox, ReceivedMail, State
from apps.tenants.access import SiteCaller


def list_mail(staff: StaffCaller, state: State) -> QuerySet[ReceivedMail]:
    staff.require_permission(StaffPermission.READ)
    return ReceivedMail.objects.filter(state=state, has_original=True)


def get_mail(staff: StaffCaller, uuid: UUID) -> ReceivedMail:
    """Return a mail whose original has not been erased."""
    staff.require_permission(StaffPermission.READ)
    return require_found(ReceivedMail.objects.filter(pk=uuid, has_original=True).first())


def list_own_mail(caller: SiteCaller) -> QuerySet[ReceivedMail]:
    """Return the mail that became the reporter's messages in an organisation's cases."""
    return ReceivedMail.objects.filter(case__in=visible_cases(caller), entry__isnull=False, has_original=True)


def count_waiting_mail() -> int:
    return ReceivedMail.objects.filter(state=State.WAITING).count()


def find_mailbox() -> Mailbox | None:
    """Return the state of the IMAP mailbox, or None if none is set or it has not been tried yet."""
    account = settings.UCAP_IMAP_URL
    return Mailbox.objects.filter(name=get_mailbox_name(account)).first() if account else None


def get_case_by_name(staff: StaffCaller, text: str) -> Case:
    """Return the case that a reference, an id or a link names, or raise Invalid."""
    if (case := find_case_for_staff(staff, text)) is None:
        raise Invalid({"/case": "There is no such case."})
    return case
