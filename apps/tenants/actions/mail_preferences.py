"""Changes to the topics that a member gets mail about."""

from collections.abc import Collection

from django.db import transaction

from apps.core import audit
from apps.core.audit import Actor, Event
from apps.core.problems import require_found
from apps.tenants.access import MemberCaller
from apps.tenants.models import MailChoice, Membership, Topic


@transaction.atomic
def set_mail_topics(caller: MemberCaller, topics: Collection[str]) -> None:
    """Replace the caller's own topics, which needs no permission."""
    _save_topics(caller.actor, caller.membership, topics)


@transaction.atomic
def unsubscribe(actor: Actor, membership: Membership, topic: str) -> None:
    """Turn off one of a member's topics. The caller checks the signed link."""
    membership = require_found(Membership.objects.select_for_update().filter(pk=membership.pk).first())
    if topic in membership.mail_topics:
        _save_topics(actor, membership, set(membership.mail_topics) - {topic})


def _save_topics(actor: Actor, membership: Membership, topics: Collection[str]) -> None:
    chosen = [topic for topic in Topic.values if topic in topics]
    MailChoice.objects.update_or_create(membership=membership, defaults={"topics": chosen})
    audit.record(
        actor, Event.NOTIFICATIONS_CHANGED, membership.user.uuid, tenant=membership.tenant_id, topics=chosen
    )
