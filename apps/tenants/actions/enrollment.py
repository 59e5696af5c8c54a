"""From asking to enroll a site, through its proof, to the claim."""

import secrets
from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import audit, database, outbox
from apps.core.audit import SYSTEM, Actor, Event
from apps.core.problems import Conflict
from apps.tenants import ownership, sites
from apps.tenants.models import Authorization, AuthorizationStatus, Claim, SiteToken, Tenant
from apps.tenants.proofs import txt_record
from apps.tenants.proofs.failure import ProofFailed

FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(minutes=5)


@transaction.atomic
def start_authorization(
    actor: Actor, site: str, method: str, contact_email: str, requested_by: SiteToken | None
) -> tuple[Authorization, str]:
    """Behaves the same whether or not the site is enrolled."""
    authorization = Authorization(
        site=site,
        method=method,
        challenge_value=f"ucap-verification={secrets.token_hex(20)}",
        contact_email=contact_email,
        requested_by=requested_by,
        expires_at=timezone.now() + timedelta(seconds=settings.UCAP_CHALLENGE_SECONDS),
    )
    secret = authorization.new_secret()
    authorization.save()
    audit.record(actor, Event.AUTHORIZATION_CREATED, authorization.uuid, site=sites.describe(site))
    return authorization, secret


def request_check(authorization: Authorization) -> None:
    if authorization.status == AuthorizationStatus.EXPIRED:
        raise Conflict("This challenge has expired. Start a new authorization.", code="authorization_expired")
    pending = Authorization.objects.filter(pk=authorization.pk, outcome=AuthorizationStatus.PENDING)
    pending.update(next_check_at=timezone.now())


def check_authorization(uuid: UUID) -> None:
    """Look for the proof, if a check is due."""
    now = timezone.now()
    due = Authorization.objects.filter(pk=uuid, next_check_at__lte=now)
    authorization = due.first()
    if authorization is None:
        return
    if authorization.status != AuthorizationStatus.PENDING:
        due.update(next_check_at=None)
        return
    # Booking the next check first keeps a twin task out, and survives this one's death.
    retry_at = now + min(FIRST_RETRY * 2 ** min(authorization.checks, 10), LONGEST_RETRY)
    if not due.update(next_check_at=retry_at, checks=authorization.checks + 1):
        return
    try:
        txt_record.check(sites.host_of(authorization.site), authorization.challenge_value)
    except ProofFailed as failure:
        still_pending = Authorization.objects.filter(pk=uuid, outcome=AuthorizationStatus.PENDING)
        still_pending.update(last_error=str(failure), last_error_code=failure.code)
    else:
        _accept_proof(uuid)


@transaction.atomic
def _accept_proof(uuid: UUID) -> None:
    # A claim depends on the claims above it, which a unique index cannot express.
    database.lock_until_commit("ownership")
    authorization = Authorization.objects.select_for_update().get(pk=uuid)
    if authorization.status != AuthorizationStatus.PENDING:
        return
    tenant = authorization.requested_by.tenant if authorization.requested_by else None
    holder = ownership.holder(authorization.site)
    if holder and holder.tenant != tenant:
        authorization.outcome = AuthorizationStatus.DISPUTED
        audit.record(SYSTEM, Event.AUTHORIZATION_DISPUTED, uuid, tenant=holder.tenant_id)
        outbox.send(holder.tenant.contact_email, "claim_disputed", site=sites.describe(authorization.site))
    else:
        authorization.outcome = AuthorizationStatus.VALID
        already_held = holder and holder.site == authorization.site
        authorization.claim = holder if already_held else _grant(authorization, tenant)
    authorization.decided_at = timezone.now()
    authorization.next_check_at = None
    authorization.last_error = authorization.last_error_code = ""
    authorization.save()


def _grant(authorization: Authorization, tenant: Tenant | None) -> Claim:
    tenant = tenant or Tenant.objects.create(contact_email=authorization.contact_email)
    claim = Claim.objects.create(
        tenant=tenant,
        site=authorization.site,
        method=authorization.method,
        challenge_value=authorization.challenge_value,
    )
    audit.record(SYSTEM, Event.CLAIM_GRANTED, claim.uuid, tenant=tenant.uuid, site=sites.describe(claim.site))
    outbox.send(tenant.contact_email, "claim_granted", site=sites.describe(claim.site))
    return claim
