"""Erases what a deleted organisation has left, a few rows in each transaction.

No progress is stored: each step looks for what is still there. So a step may be lost or repeated, and
whatever a late call adds is found too. What has to outlive the organisation passes to `NOBODY`.
"""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from apps.cases import search
from apps.cases.models import Case, HistoryEntry
from apps.core.audit import SYSTEM
from apps.core.database import locks
from apps.core.database.append_only import permit_changes
from apps.core.models import IdempotencyKey
from apps.exclusions.models import Policy
from apps.logchecks.models import Batch, Line, LogCheck
from apps.privacy.actions import deletion
from apps.privacy.actions.deletion import PLACEHOLDER_TENANT_ID
from apps.privacy.models import Deletion, RedactionRequest
from apps.records.models import Unlock
from apps.records.targets import REDACTED
from apps.tenants.actions import disputes
from apps.tenants.models import Authorization, Claim, Decision, Dispute, HistoryRequest, SiteToken, Tenant
from apps.webhooks.models import Delivery, Webhook

# A step holds SQLite's only write lock or, on PostgreSQL, the locks on ownership and the feed.
ROWS_PER_STEP = 1000
# For rows that are large, or take several queries each.
SLOW_ROWS_PER_STEP = 20
# For each organisation in one run of the job, so that a large one holds up no other.
STEPS_PER_RUN = 40


def continue_deletions() -> None:
    for tenant_id in list(Deletion.objects.order_by("created_at").values_list("tenant", flat=True)):
        for _ in range(STEPS_PER_RUN):
            if not erase_next_batch(tenant_id):
                break
            locks.let_others_write()


@transaction.atomic
def erase_next_batch(tenant_id: UUID) -> bool:
    """Erase some rows or, once none is left, the tenant itself. Returns whether there is more to do."""
    tenant = deletion.lock_organisation(tenant_id)
    Tenant.objects.get_or_create(pk=PLACEHOLDER_TENANT_ID, defaults={"name": deletion.DELETED_NAME})
    if any(step(tenant) for step in _STEPS):
        return True
    tenant.delete()
    return False


def _withdraw_challenges(tenant: Tenant) -> int:
    unresolved = Dispute.objects.filter(challenger__tenant=tenant, status__in=Dispute.UNRESOLVED)
    some = list(unresolved[:SLOW_ROWS_PER_STEP])
    for dispute in some:
        disputes.dismiss_dispute(SYSTEM, dispute, "The challenger has withdrawn.")
    return len(some)


def _disown_challenges(tenant: Tenant) -> int:
    """The organisations that it challenged keep their side of each dispute."""
    keys = _some_keys(Authorization.objects.filter(tenant=tenant, disputes__isnull=False))
    _erase_replies(keys)
    return Authorization.objects.filter(pk__in=keys).update(
        tenant=PLACEHOLDER_TENANT_ID, requested_by=None, member=None, contact_email="", requester=""
    )


def _disown_cases(tenant: Tenant) -> int:
    """The conversation goes. The operator keeps its own notes and its copies of its own records."""
    keys = _some_keys(Case.objects.filter(tenant=tenant), SLOW_ROWS_PER_STEP)
    if not keys:
        return 0
    cases = Case.objects.filter(pk__in=keys)
    # First, to wait for whoever is writing in one.
    cases.update(tenant=PLACEHOLDER_TENANT_ID, report_message=REDACTED, message=REDACTED, evidence=[])
    with permit_changes():
        HistoryEntry.objects.filter(case__in=keys).update(message=REDACTED)
    for case in cases.select_related("tenant"):
        search.index_case(case)
    _erase_replies(keys)
    return len(keys)


def _disown_exclusions(tenant: Tenant) -> int:
    uuids = dict(Policy.objects.filter(author=tenant).values_list("pk", "uuid")[:ROWS_PER_STEP])
    _erase_replies(uuids.values())
    return Policy.objects.filter(pk__in=uuids).update(author=None, reason="", related_request_uuid=None)


def _disown_claims(tenant: Tenant) -> int:
    """The periods stay, since they are what hides those days' records from a later owner."""
    keys = _some_keys(Claim.objects.filter(tenant=tenant))
    Claim.objects.filter(pk__in=keys).update(
        tenant=PLACEHOLDER_TENANT_ID, challenge_value="", last_error="", history_since=None
    )
    HistoryRequest.objects.filter(claim__in=keys).delete()
    _erase_replies(keys)
    return len(keys)


def _disown_redaction_requests(tenant: Tenant) -> int:
    """Someone's personal data is still waiting to be removed."""
    pending = RedactionRequest.objects.filter(tenant=tenant, status=Decision.PENDING)
    return pending.filter(pk__in=_some_keys(pending)).update(tenant=PLACEHOLDER_TENANT_ID)


def _delete_some(rows: QuerySet[Any], count: int | None = None) -> int:
    keys = _some_keys(rows, count)
    if keys:
        _erase_replies(key for key in keys if isinstance(key, UUID))
        rows.model.objects.filter(pk__in=keys).delete()
    return len(keys)


def _some_keys(rows: QuerySet[Any], count: int | None = None) -> list[Any]:
    return list(rows.values_list("pk", flat=True)[: count or ROWS_PER_STEP])


def _erase_replies(subjects: Iterable[UUID]) -> None:
    IdempotencyKey.objects.filter(subject__in=list(map(str, subjects))).update(reply=None)


# Each returns how many rows it changed. Rows come before those that they refer to, so no cascade is long.
_STEPS: list[Callable[[Tenant], int]] = [
    _withdraw_challenges,
    _disown_challenges,
    _disown_cases,
    _disown_exclusions,
    _disown_redaction_requests,
    lambda tenant: _delete_some(RedactionRequest.objects.filter(tenant=tenant)),
    lambda tenant: _delete_some(Batch.objects.filter(log_check__tenant=tenant), SLOW_ROWS_PER_STEP),
    lambda tenant: _delete_some(Line.objects.filter(log_check__tenant=tenant)),
    lambda tenant: _delete_some(LogCheck.objects.filter(tenant=tenant)),
    lambda tenant: _delete_some(Delivery.objects.filter(webhook__tenant=tenant)),
    lambda tenant: _delete_some(Webhook.objects.filter(tenant=tenant)),
    lambda tenant: _delete_some(Unlock.objects.filter(tenant=tenant)),
    lambda tenant: _delete_some(Authorization.objects.filter(tenant=tenant)),
    lambda tenant: _delete_some(SiteToken.objects.filter(tenant=tenant, sitetoken=None)),
    _disown_claims,
]
