"""Turns a change into messages, in that change's transaction. Each says what changed, and where to look."""

from collections.abc import Callable
from typing import Any, NamedTuple
from uuid import UUID

from django.conf import settings

from apps.tenants import sites
from apps.tenants.events import Topic
from apps.tenants.models import Claim, Dispute
from apps.tenants.notices import Notice, owns_all_sites
from apps.webhooks import tasks
from apps.webhooks.models import Webhook

# Not every claim that starts or ends brings a mail, so `store_claim_change` speaks for all of them.
_TOLD_BY_THE_CLAIM = ("claim_granted", "claim_lapsed")
# Their causes can repeat: a claim is saved again, or a notice held back by the mail quota is tried again.
_ONCE_ONLY = ("claim.ended", "dispute.opened")


class Subject(NamedTuple):
    uuid: UUID
    # A webhook must cover all of these.
    sites: list[str]
    path: str
    data: dict[str, Any]


def store_notice(notice: Notice, **signal: Any) -> None:
    if notice.template not in _TOLD_BY_THE_CLAIM:
        describe, name = _DESCRIBERS[notice.template.partition("_")[0]]
        event = notice.template.replace("_", ".", 1)
        _store(notice.tenant.uuid, notice.topic, event, lambda: describe(notice.context[name]))


def store_claim_change(instance: Claim, created: bool, **signal: Any) -> None:
    if created or instance.ended_at:
        event = "claim.ended" if instance.ended_at else "claim.granted"
        _store(instance.tenant_id, Topic.OWNERSHIP, event, lambda: _claim(instance))


def _store(tenant_id: UUID, topic: Topic | None, event: str, describe: Callable[[], Subject]) -> None:
    listening = [each for each in Webhook.objects.filter(tenant_id=tenant_id) if topic in each.topics]
    if not listening:
        return
    subject = describe()
    if topic != Topic.OWNERSHIP and not _concerns(tenant_id, topic, subject.sites):
        return
    data = subject.data | {"url": f"{settings.SITE_API_URL}/{subject.path}/{subject.uuid}"}
    for webhook in listening:
        repeated = (
            event in _ONCE_ONLY and webhook.deliveries.filter(subject=subject.uuid, type=event).exists()
        )
        if all(map(webhook.covers, subject.sites)) and not repeated:
            webhook.deliveries.create(type=event, subject=subject.uuid, data=data)
            tasks.enqueue_sending(webhook.uuid)


def _concerns(tenant_id: UUID, topic: Topic | None, keys: list[str]) -> bool:
    """The tenant owns the sites now, or is bound by an exclusion of a domain above one of its own."""
    beneath = Claim.objects.filter(sites.within_any(keys), tenant_id=tenant_id, ended_at=None)
    return owns_all_sites(tenant_id, keys) or (topic == Topic.EXCLUSIONS and beneath.exists())


def _case(case: Any) -> Subject:
    keys = list(case.sites.values_list("site", flat=True))
    return Subject(case.uuid, keys, "abuse-reports", {"report_uuid": str(case.uuid), "status": case.status})


def _exclusion(policy: Any) -> Subject:
    data = {"exclusion_uuid": str(policy.uuid), "status": policy.status}
    return Subject(policy.uuid, [policy.site], "exclusions", data)


def _claim(claim: Claim) -> Subject:
    data = {"origin_uuid": str(claim.uuid), "origin": claim.origin, "scope": claim.scope}
    return Subject(claim.uuid, [claim.site], "origins", data)


def _dispute(dispute: Dispute) -> Subject:
    data = {
        "dispute_uuid": str(dispute.uuid),
        "origin": dispute.origin,
        "scope": dispute.scope,
        "status": dispute.status,
    }
    return Subject(dispute.uuid, [dispute.site], "disputes", data)


# By the start of a notice's template: how to describe its subject, and the name of that in its context.
_DESCRIBERS: dict[str, tuple[Callable[[Any], Subject], str]] = {
    "case": (_case, "case"),
    "exclusion": (_exclusion, "policy"),
    "claim": (_claim, "claim"),
    "dispute": (_dispute, "dispute"),
}
