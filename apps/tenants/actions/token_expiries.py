"""Warnings that a token will soon expire, which also ends the tokens made from it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.core.mail import outbox
from apps.core.quotas import Quota
from apps.tenants import access, events, notices
from apps.tenants.models import SiteToken

WARNING_PERIOD = timedelta(days=14)
MAILS_TO_A_MEMBER = Quota("mails to a member about tokens", 50)


def send_token_expiry_warnings() -> None:
    soon = access.list_live_tokens().filter(parent=None, expires_at__lt=timezone.now() + WARNING_PERIOD)
    for token in soon.filter(expiry_announced=False, final_expiry=None):
        with transaction.atomic():
            SiteToken.objects.filter(pk=token.pk).update(expiry_announced=_send_warning(token))


def _send_warning(token: SiteToken) -> bool:
    """Warn the token's member, or the organisation if it has none. Return whether the mail was sent."""
    event = events.TokenExpiring(token)
    if token.member is None:
        return notices.notify(token.tenant, event)
    user, context = token.member.user, notices.get_mail_context(token.tenant, event)
    over_quota_by = MAILS_TO_A_MEMBER.increment(user.uuid)
    return outbox.send_within_quota(over_quota_by, user.email, event.template, **context)
