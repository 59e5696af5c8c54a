"""Changes to the topics that a member gets mail about."""

from collections.abc import Collection

from django.db import transaction

from apps.core import audit
from apps.core.audit import Event
from apps.tenants.access import MemberCaller
from apps.tenants.models import MailChoice, Topic


@transaction.atomic
def set_mail_topics(caller: MemberCaller, topics: Collection[str]) -> None:
    """Replace the caller's own topics, which needs no permission."""
    chosen = [topic for topic in Topic.values if topic in topics]
    MailChoice.objects.update_or_create(membership=caller.membership, defaults={"topics": chosen})
    audit.record(caller.actor, Event.NOTIFICATIONS_CHANGED, caller.user.uuid, topics=chosen)
