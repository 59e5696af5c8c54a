"""Who gets mail about what."""

from collections.abc import Collection
from typing import Any

from django.db import transaction

from apps.core import audit
from apps.core.audit import Event
from apps.tenants.access import MemberCaller
from apps.tenants.events import Topic
from apps.tenants.models import Membership, Role
from apps.tenants.notices import Notice
from apps.webhooks.models import MailChoice

_UNTIL_CHOSEN: dict[str, list[str]] = {
    Role.OWNER: list(Topic),
    Role.MEMBER: [Topic.CASES, Topic.EXCLUSIONS],
    Role.READ_ONLY: [],
}


def topics_of(membership: Membership) -> list[str]:
    try:
        return list(membership.mailchoice.topics)
    except MailChoice.DoesNotExist:
        return _UNTIL_CHOSEN[membership.role]


@transaction.atomic
def choose(caller: MemberCaller, topics: Collection[str]) -> None:
    chosen = [topic for topic in Topic.values if topic in topics]
    MailChoice.objects.update_or_create(membership=caller.membership, defaults={"topics": chosen})
    audit.record(caller.actor, Event.NOTIFICATIONS_CHANGED, caller.user.uuid, topics=chosen)


def choose_recipients(notice: Notice, **signal: Any) -> None:
    """A member who is also the contact can turn off everything but news of ownership."""
    members = Membership.objects.filter(tenant=notice.tenant, user__is_active=True)
    for membership in members.select_related("user", "mailchoice"):
        if notice.topic in topics_of(membership):
            notice.recipients.add(membership.user.email)
        elif notice.topic != Topic.OWNERSHIP:
            notice.recipients.discard(membership.user.email)
