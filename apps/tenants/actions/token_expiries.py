"""Warns of a token's expiry, which also ends all that were made from it."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.core.mail import outbox
from apps.core.quotas import Quota
from apps.tenants import access, notices
from apps.tenants.models import SiteToken

NOTICE = timedelta(days=14)
MAILS_TO_A_MEMBER = Quota("mails to a member about tokens", 50)


def announce() -> None:
    soon = access.live_tokens().filter(parent=None, expires_at__lt=timezone.now() + NOTICE)
    for token in soon.filter(expiry_announced=False, final_expiry=None):
        with transaction.atomic():
            SiteToken.objects.filter(pk=token.pk).update(expiry_announced=_tell(token))


def _tell(token: SiteToken) -> bool:
    """A member's token is theirs alone to rotate."""
    if token.member is None:
        return notices.notify(token.tenant, "token_expiring", token=token)
    user, home = token.member.user, notices.organisation_url(token.tenant)
    excess = MAILS_TO_A_MEMBER.excess(user.uuid)
    return outbox.send_within_quota(excess, user.email, "token_expiring", token=token, home=home)
