"""Removing received mail. The caller checks permission and audits."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.utils import timezone

from apps.inbox.limits import SET_ASIDE_FOR
from apps.inbox.models import Bounce, ReceivedMail, State

ROWS_PER_STEP = 100


def erase_mail_in_cases(case_uuids: Collection[UUID]) -> None:
    """Erase the mail and bounces of these cases. Each mail's fingerprint stays, so it is not taken again."""
    Bounce.objects.filter(case__in=case_uuids).delete()
    mail = ReceivedMail.objects.filter(case__in=case_uuids)
    mail.filter(state=State.WAITING).update(state=State.SET_ASIDE, set_aside_at=timezone.now())
    mail.update(
        sender="",
        subject="",
        quoted="",
        origins=[],
        addresses=[],
        request_uuids=[],
        files_left_out=0,
        has_original=False,
        original=None,
        preview=None,
    )


def delete_expired_mail() -> None:
    """Delete mail that was set aside long enough ago. Mail in a case goes with it, and waiting mail stays."""
    kept_for = min(SET_ASIDE_FOR, timedelta(days=settings.UCAP_CASE_RETENTION_DAYS))
    expired = ReceivedMail.objects.filter(state=State.SET_ASIDE, set_aside_at__lt=timezone.now() - kept_for)
    while keys := list(expired.values_list("pk", flat=True)[:ROWS_PER_STEP]):
        expired.filter(pk__in=keys).delete()
