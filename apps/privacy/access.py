"""Authorised reads of redaction requests, and of what an export or a deletion covers."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import Count, Min, Q, QuerySet

from apps.accounts.authentication import StaffCaller
from apps.accounts.roles import StaffPermission
from apps.cases.models import Case
from apps.core.problems import require_found
from apps.exclusions.models import LIVE, Policy
from apps.privacy.models import RedactionRequest
from apps.tenants import access
from apps.tenants.access import MANAGE, MemberCaller, OwnedSites, SiteCaller, list_live_tokens
from apps.tenants.models import Claim, Permission
from apps.webhooks.models import Webhook


def get_redaction_request(caller: SiteCaller, uuid: UUID) -> RedactionRequest:
    return require_found(
        next(
            iter(filter_by_owned_sites(caller, list(list_own_redaction_requests(caller).filter(uuid=uuid)))),
            None,
        )
    )


def list_own_redaction_requests(caller: SiteCaller) -> QuerySet[RedactionRequest]:
    """Return all the organisation's requests. Apply `filter_by_owned_sites` before showing any."""
    caller.require_permission(Permission.READ_REPORTS)
    return RedactionRequest.objects.filter(tenant_id=caller.tenant_id)


def filter_by_owned_sites(caller: SiteCaller, requests: Sequence[RedactionRequest]) -> list[RedactionRequest]:
    """Return the requests in which the caller still owns every site."""
    owned = caller.filter_owned(key for request in requests for key in request.sites)
    return [request for request in requests if owned.issuperset(request.sites)]


def get_redaction_request_for_staff(staff: StaffCaller, uuid: UUID) -> RedactionRequest:
    return require_found(list_redaction_requests_for_staff(staff).filter(uuid=uuid).first())


def list_redaction_requests_for_staff(staff: StaffCaller) -> QuerySet[RedactionRequest]:
    staff.require_permission(StaffPermission.READ)
    return RedactionRequest.objects.select_related("tenant")


def count_organisation_data(caller: MemberCaller) -> dict[str, Any]:
    """Return the counts that the deletion page shows.

    Exclusions are those on the organisation's sites, whoever made them, and those that it made.
    """
    caller.require_permission(MANAGE)
    tenant, live = caller.tenant, Q(status__in=LIVE)
    exclusions = Policy.objects.filter(OwnedSites(caller).as_q() | Q(author=tenant), by_operator=False)
    return {
        "sites": Claim.objects.filter(tenant=tenant, ended_at=None).count(),
        "members": access.list_members(caller).count(),
        "tokens": list_live_tokens().filter(tenant=tenant).count(),
        "webhooks": Webhook.objects.filter(tenant=tenant).count(),
        "cases": Case.objects.filter(tenant=tenant).count(),
        "exclusions": exclusions.aggregate(
            indefinite=Count("pk", filter=live & Q(expires_at=None)),
            timed=Count("expires_at", filter=live),
            first_end=Min("expires_at", filter=live),
            ended=Count("pk", filter=~live),
        ),
    }


def list_suspended_claims(caller: MemberCaller) -> list[Claim]:
    """Return the claims whose proof is missing. An export leaves out their records."""
    return list(OwnedSites(caller).claims().exclude(absent_since=None).order_by("site"))
