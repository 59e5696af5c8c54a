"""Erases a deleted organisation's rows, a few in each transaction.

No progress is stored: each step looks for what is still there. So a step may be lost or repeated, and rows
that a late call adds are found too. Rows that must outlive the organisation move to the placeholder tenant.
"""

from collections.abc import Callable, Iterable
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from apps.cases import search
from apps.cases.models import Attachment, Case, HistoryEntry, MailThread
from apps.core.audit import SYSTEM
from apps.core.database import locks
from apps.core.database.append_only import permit_changes
from apps.core.models import IdempotencyKey
from apps.exclusions.models import Policy
from apps.inbox.actions import erase_mail_in_cases
from apps.logchecks.models import Batch, Line, LogCheck
from apps.privacy.actions import deletion
from apps.privacy.actions.deletion import PLACEHOLDER_TENANT_ID
from apps.privacy.models import Deletion, RedactionRequest
from apps.records.models import Unlock
from apps.records.targets import REDACTED
from apps.tenants import actions as tenant_actions
from apps.tenants.models import Authorization, Claim, Decision, Dispute, HistoryRequest, SiteToken, Tenant
from apps.webhooks.models import Delivery, Webhook

# A step holds SQLite's only write lock or, on PostgreSQL, the locks on ownership and the feed.
ROWS_PER_STEP = 1000
# For rows that are large, or take several queries each.
SLOW_ROWS_PER_STEP = 20
# For each organisation in one run of the job.
STEPS_PER_RUN = 40


def continue_deletions() -> None:
    """Erase some batches of each deleted organisation. They take turns, a batch at a time."""
    for _ in range(STEPS_PER_RUN):
        waiting = list(Deletion.objects.order_by("created_at").values_list("tenant", flat=True))
        if not waiting:
            return
        for tenant_id in waiting:
            if erase_next_batch(tenant_id):
                locks.let_others_write()


@transaction.atomic
def erase_next_batch(tenant_id: UUID) -> bool:
    """Erase some rows or, once none is left, the tenant itself. Return whether there is more to do."""
    tenant = deletion.lock_organisation(tenant_id)
    Tenant.objects.get_or_create(pk=PLACEHOLDER_TENANT_ID, defaults={"name": deletion.DELETED_NAME})
    if any(step(tenant) for step in _STEPS):
        return True
    tenant.delete()
    return False


def _withdraw_challenges(tenant: Tenant) -> int:
    unresolved = Dispute.objects.filter(challenger__tenant=tenant, status__in=Dispute.UNRESOLVED)
    batch = list(unresolved[:SLOW_ROWS_PER_STEP])
    for dispute in batch:
        tenant_actions.dismiss_dispute(SYSTEM, dispute, "The challenger has withdrawn.")
    return len(batch)


def _anonymise_challenges(tenant: Tenant) -> int:
    """Anonymise its side of disputes, which the organisations that it challenged keep."""
    keys = _batch_keys(Authorization.objects.filter(tenant=tenant, disputes__isnull=False))
    _erase_stored_responses(keys)
    return Authorization.objects.filter(pk__in=keys).update(
        tenant=PLACEHOLDER_TENANT_ID, requested_by=None, member=None, contact_email="", requester=""
    )


def _anonymise_cases(tenant: Tenant) -> int:
    """Erase the messages, files and mail of its cases. The operator keeps its notes and cited records."""
    keys = _batch_keys(Case.objects.filter(tenant=tenant), SLOW_ROWS_PER_STEP)
    if not keys:
        return 0
    cases = Case.objects.filter(pk__in=keys)
    # This update comes first, so that it waits for any transaction that is writing in these cases.
    cases.update(
        tenant=PLACEHOLDER_TENANT_ID, subject="", report_message=REDACTED, message=REDACTED, evidence=[]
    )
    with permit_changes():
        HistoryEntry.objects.filter(case__in=keys).update(message=REDACTED)
    Attachment.objects.filter(case__in=keys, note=None).delete()
    MailThread.objects.filter(case__in=keys).delete()
    erase_mail_in_cases(keys)
    for case in cases.select_related("tenant"):
        search.index_case(case)
    _erase_stored_responses(keys)
    return len(keys)


def _anonymise_exclusions(tenant: Tenant) -> int:
    uuids = dict(Policy.objects.filter(author=tenant).values_list("pk", "uuid")[:ROWS_PER_STEP])
    _erase_stored_responses(uuids.values())
    return Policy.objects.filter(pk__in=uuids).update(author=None, reason="", related_request_uuid=None)


def _anonymise_claims(tenant: Tenant) -> int:
    """Anonymise its claims. Their periods stay, as they hide those days' records from a later owner."""
    keys = _batch_keys(Claim.objects.filter(tenant=tenant))
    Claim.objects.filter(pk__in=keys).update(
        tenant=PLACEHOLDER_TENANT_ID, challenge_value="", last_error="", history_since=None
    )
    HistoryRequest.objects.filter(claim__in=keys).delete()
    _erase_stored_responses(keys)
    return len(keys)


def _keep_pending_redaction_requests(tenant: Tenant) -> int:
    """Keep its pending requests, since the personal data still has to be removed."""
    pending = RedactionRequest.objects.filter(tenant=tenant, status=Decision.PENDING)
    return pending.filter(pk__in=_batch_keys(pending)).update(tenant=PLACEHOLDER_TENANT_ID)


def _delete_batch(rows: QuerySet[Any], count: int | None = None) -> int:
    keys = _batch_keys(rows, count)
    if keys:
        _erase_stored_responses(key for key in keys if isinstance(key, UUID))
        rows.model.objects.filter(pk__in=keys).delete()
    return len(keys)


def _batch_keys(rows: QuerySet[Any], count: int | None = None) -> list[Any]:
    return list(rows.values_list("pk", flat=True)[: count or ROWS_PER_STEP])


def _erase_stored_responses(subjects: Iterable[UUID]) -> None:
    """Erase the API responses about these objects that are stored for idempotent retries."""
    IdempotencyKey.objects.filter(subject__in=list(map(str, subjects))).update(reply=None)


# Each returns how many rows it changed. Rows come before those that they refer to, so no cascade is long.
_STEPS: list[Callable[[Tenant], int]] = [
    _withdraw_challenges,
    _anonymise_challenges,
    _anonymise_cases,
    _anonymise_exclusions,
    _keep_pending_redaction_requests,
    lambda tenant: _delete_batch(RedactionRequest.objects.filter(tenant=tenant)),
    lambda tenant: _delete_batch(Batch.objects.filter(log_check__tenant=tenant), SLOW_ROWS_PER_STEP),
    lambda tenant: _delete_batch(Line.objects.filter(log_check__tenant=tenant)),
    lambda tenant: _delete_batch(LogCheck.objects.filter(tenant=tenant)),
    lambda tenant: _delete_batch(Delivery.objects.filter(webhook__tenant=tenant)),
    lambda tenant: _delete_batch(Webhook.objects.filter(tenant=tenant)),
    lambda tenant: _delete_batch(Unlock.objects.filter(tenant=tenant)),
    lambda tenant: _delete_batch(Authorization.objects.filter(tenant=tenant)),
    lambda tenant: _delete_batch(SiteToken.objects.filter(tenant=tenant, sitetoken=None)),
    _anonymise_claims,
]
