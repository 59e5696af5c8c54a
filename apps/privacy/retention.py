"""The retention schedule of everything but records, which `apps.records.retention` has."""

from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from apps.cases.models import Case
from apps.cases.states import CLOSED
from apps.core.audit import SYSTEM
from apps.core.database.append_only import permit_changes
from apps.core.models import AuditEntry
from apps.exclusions.models import Breach, Policy, Status
from apps.privacy import record_copies
from apps.privacy.actions import deletion
from apps.privacy.models import RedactionRequest
from apps.tenants.models import Authorization, Claim, Decision, Dispute, HistoryRequest, SiteToken, Tenant
from apps.transparency import totals

# Long enough to look into why a credential stopped working.
ENDED_CREDENTIAL_DAYS = 30
# A failed authorization holds unverified text, and an email address that may be someone else's.
UNPROVEN_DAYS = 7
# Each step is a transaction, and on SQLite holds the only write lock.
ROWS_PER_STEP = 500


def delete_expired_data() -> None:
    """Delete every row that is past its retention period, and abandoned organisations."""
    case_cutoff, credential_cutoff = (
        _days_ago(settings.UCAP_CASE_RETENTION_DAYS),
        _days_ago(ENDED_CREDENTIAL_DAYS),
    )
    decided = (Decision.GRANTED, Decision.REFUSED)
    undisputed = Authorization.objects.filter(disputes=None)
    for rows in (
        Case.objects.filter(status__in=CLOSED, updated_at__lt=case_cutoff),
        Policy.objects.filter(status__in=[Status.REVOKED, Status.REJECTED], updated_at__lt=case_cutoff),
        Breach.objects.filter(found_at__lt=case_cutoff),
        Dispute.objects.filter(created_at__lt=case_cutoff).exclude(status__in=Dispute.UNRESOLVED),
        HistoryRequest.objects.filter(created_at__lt=case_cutoff, status__in=decided),
        RedactionRequest.objects.filter(created_at__lt=case_cutoff, status__in=decided),
        undisputed.filter(claim=None, expires_at__lt=_days_ago(UNPROVEN_DAYS)),
        undisputed.filter(decided_at__lt=credential_cutoff),
        # Deleting a token deletes what it started and made, so it waits until those have gone.
        SiteToken.objects.filter(
            Q(revoked_at__lt=credential_cutoff) | Q(expires_at__lt=credential_cutoff),
            authorization=None,
            sitetoken=None,
        ),
        AuditEntry.objects.filter(at__lt=_days_ago(settings.UCAP_AUDIT_RETENTION_DAYS)),
    ):
        _delete_in_batches(rows)
    record_copies.erase_paths_of_ended_policies()
    _delete_abandoned(case_cutoff)


def _delete_abandoned(since: datetime) -> None:
    """Start deleting organisations that have no members or tokens, and no site since `since`."""
    recent = Claim.objects.filter(Q(ended_at=None) | Q(ended_at__gte=since), tenant=OuterRef("pk"))
    abandoned = Tenant.objects.filter(
        ~Exists(recent),
        created_at__lt=since,
        membership=None,
        sitetoken=None,
        authorization=None,
        deletion=None,
    ).exclude(pk=deletion.PLACEHOLDER_TENANT_ID)
    for uuid in list(abandoned.values_list("pk", flat=True)[:ROWS_PER_STEP]):
        with transaction.atomic():
            tenant = deletion.lock_organisation(uuid)
            if abandoned.filter(pk=uuid).exists():
                deletion.start_deletion(SYSTEM, tenant)


def _delete_in_batches(rows: QuerySet[Any]) -> None:
    while keys := list(rows.values_list("pk", flat=True)[:ROWS_PER_STEP]):
        with permit_changes():
            # Locked, so that what is deleted is what was counted, even if a case is being reopened.
            still_due = rows.filter(pk__in=keys).select_for_update(of=["self"]).order_by("pk")
            keys = list(still_due.values_list("pk", flat=True))
            totals.keep_totals_of(rows.model, keys)
            rows.filter(pk__in=keys).delete()


def _days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)
