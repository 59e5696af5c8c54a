"""Deletes an organisation. What has to outlive it passes, without its words, to one nameless tenant.

Its own row goes, so the database refuses whatever a call that was already running tries to add to it.
"""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from apps.cases import search
from apps.cases.actions.revisions import lock as lock_case
from apps.cases.models import Case, CaseWords, HistoryEntry
from apps.core import audit
from apps.core.append_only import permit_changes
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.models import IdempotencyKey
from apps.core.problems import NotFound, found
from apps.exclusions import feed
from apps.exclusions.models import LIVE, Policy
from apps.logchecks import checking
from apps.logchecks.models import LogCheck
from apps.privacy.models import RedactionRequest
from apps.records.targets import REDACTED
from apps.tenants import notices, ownership, people
from apps.tenants.access import MemberCaller, live_tokens
from apps.tenants.actions import disputes, rechecks
from apps.tenants.models import Authorization, Claim, Decision, Dispute, HistoryRequest, SiteToken, Tenant
from apps.tenants.roles import MANAGE
from apps.webhooks.models import Webhook

# The heir of every deleted organisation. It has no members, tokens or address.
NOBODY = UUID(int=0)
IDS_PER_QUERY = 500
_BY_STAFF = (HistoryEntry.Kind.STATUS_CHANGED, HistoryEntry.Kind.STAFF_REPLY)


def what_it_has(caller: MemberCaller) -> dict[str, int]:
    caller.require_permission(MANAGE)
    tenant = caller.tenant
    return {
        "sites": Claim.objects.filter(tenant=tenant, ended_at=None).count(),
        "members": people.members(caller).count(),
        "tokens": live_tokens().filter(tenant=tenant).count(),
        "webhooks": Webhook.objects.filter(tenant=tenant).count(),
        "cases": Case.objects.filter(tenant=tenant).count(),
        "exclusions": Policy.objects.filter(author=tenant, status__in=LIVE).count(),
    }


@transaction.atomic
def delete_organisation(caller: MemberCaller) -> None:
    caller.require_permission(MANAGE)
    caller.require_second_factor()
    tenant = lock(caller.tenant_id)
    caller.reconfirm()
    notices.alert_owners(tenant, "organisation_deleted", name=str(tenant), by=caller.user.email)
    erase(caller.actor, tenant)


def lock(tenant_id: UUID) -> Tenant:
    """Waits for the changes that are under way, and keeps out new ones."""
    ownership.lock()
    people.lock(tenant_id)
    feed.lock()
    return found(Tenant.objects.select_for_update().filter(pk=tenant_id).first())


def erase(actor: Actor, tenant: Tenant) -> None:
    """Call this under `lock`."""
    nobody, _ = Tenant.objects.get_or_create(pk=NOBODY, defaults={"name": "A deleted organisation"})
    _forget_replies(tenant)
    Webhook.objects.filter(tenant=tenant).delete()
    for uuid in LogCheck.objects.filter(tenant=tenant).values_list("pk", flat=True):
        checking.delete(uuid)
    _withdraw_challenges(tenant, nobody)
    _end_claims(actor, tenant, nobody)
    _silence_cases(tenant, nobody)
    Policy.objects.filter(author=tenant).update(author=None, reason="", related_request_uuid=None)
    # Someone's personal data is still waiting to be removed.
    RedactionRequest.objects.filter(tenant=tenant, status=Decision.PENDING).update(tenant=nobody)
    audit.record(actor, Event.ORGANISATION_DELETED, tenant.uuid, tenant=tenant.uuid)
    tenant.delete()


def index_orphaned_cases() -> None:
    """Makes them searchable again, which would take too long under the deletion's locks."""
    for case in Case.objects.filter(index=None).only("pk"):
        with transaction.atomic():
            search.index(lock_case(case))


def refuse_late_entry(instance: HistoryEntry, **signal: Any) -> None:
    """Cases and claims stay, so no foreign key stops a late addition to one. The case is locked."""
    if instance.case.tenant_id == NOBODY and instance.event not in _BY_STAFF:
        raise NotFound


@transaction.atomic
def refuse_late_request(instance: HistoryRequest, **signal: Any) -> None:
    if Claim.objects.select_for_update().get(pk=instance.claim_id).tenant_id == NOBODY:
        raise NotFound


def _forget_replies(tenant: Tenant) -> None:
    kinds: list[QuerySet[Any]] = [
        Policy.objects.filter(author=tenant),
        *(model.objects.filter(tenant=tenant) for model in (Authorization, Case, Claim, SiteToken, Webhook)),
    ]
    ids = [str(uuid) for rows in kinds for uuid in rows.values_list("uuid", flat=True)]
    for start in range(0, len(ids), IDS_PER_QUERY):
        IdempotencyKey.objects.filter(subject__in=ids[start : start + IDS_PER_QUERY]).update(reply=None)


def _withdraw_challenges(tenant: Tenant, nobody: Tenant) -> None:
    """The organisations that it challenged keep their side of each dispute."""
    challenges = Dispute.objects.filter(challenger__tenant=tenant)
    for dispute in challenges.filter(status__in=Dispute.UNRESOLVED):
        disputes.dismiss(SYSTEM, dispute, "The challenger has withdrawn.")
    for authorization in Authorization.objects.filter(pk__in=challenges.values("challenger")):
        authorization.new_secret()
        authorization.tenant, authorization.requested_by, authorization.member = nobody, None, None
        authorization.contact_email = authorization.requester = ""
        authorization.save()


def _end_claims(actor: Actor, tenant: Tenant, nobody: Tenant) -> None:
    """The periods stay, since they are what hides those days' records from a later owner."""
    claims = Claim.objects.filter(tenant=tenant)
    for claim in claims.filter(ended_at=None):
        rechecks.release(actor, claim)
    claims.update(tenant=nobody, challenge_value="", last_error="", history_since=None)
    HistoryRequest.objects.filter(claim__tenant=nobody).delete()


def _silence_cases(tenant: Tenant, nobody: Tenant) -> None:
    """The conversation goes. The operator keeps its own notes and its copies of its own records."""
    cases = Case.objects.filter(tenant=tenant)
    # First, to wait for whoever is writing in one.
    cases.update(report_message=REDACTED, message=REDACTED, evidence=[])
    with permit_changes():
        HistoryEntry.objects.filter(case__in=cases).update(message=REDACTED)
    CaseWords.objects.filter(case__in=cases).delete()
    cases.update(tenant=nobody)
