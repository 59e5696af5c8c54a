"""From asking to enroll a site to seeing its proof."""

from datetime import timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import audit
from apps.core.audit import Event
from apps.core.callers import Caller
from apps.core.problems import Conflict, Forbidden, Invalid
from apps.core.rate_limits import HOUR, Limit
from apps.tenants import ownership, proofs, quotas, sites, suffixes
from apps.tenants.access import TokenCaller
from apps.tenants.actions import admission, mailboxes
from apps.tenants.models import Authorization, AuthorizationStatus, Method, Permission

FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(minutes=5)
# Checks reach other people's servers. They are counted by who asked, and never by site alone,
# so that strangers cannot use up the real owner's.
CHECKS_OF_A_HOST = Limit("checks-of-a-host", 120, HOUR)
CHECKS_FOR_A_STRANGER = Limit("checks-for-an-address", 1000, HOUR)
CHECKS_FOR_A_TENANT = Limit("checks-for-a-tenant", 10_000, HOUR)


@transaction.atomic
def start_authorization(
    caller: Caller, site: str, method: str, contact_email: str
) -> tuple[Authorization, str]:
    """Behaves the same whether or not the site is enrolled."""
    if sites.is_domain(site):
        _require_claimable_domain(sites.host_of(site), method)
    authorization = Authorization(
        site=site,
        method=method,
        challenge_value=proofs.new_value(),
        contact_email=contact_email,
        requester=str(caller.counted_as),
        expires_at=timezone.now() + timedelta(seconds=settings.UCAP_CHALLENGE_SECONDS),
    )
    if isinstance(caller, TokenCaller):
        caller.require_permission(Permission.WRITE_ORIGINS)
        if site not in caller.parts_of(site):
            raise Forbidden("This token is limited to other origins.", code="origin_not_covered")
        quotas.ENROLLMENTS.spend(caller)
        authorization.requested_by, authorization.contact_email = caller.token, caller.tenant.contact_email
    elif not contact_email:
        raise Invalid({"/contact_email": "This field is required."})
    secret = authorization.new_secret()
    authorization.save()
    mailboxes.send_code(authorization, proven=False)
    audit.record(
        caller.actor, Event.AUTHORIZATION_CREATED, authorization.uuid, site=authorization.description
    )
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
    retry_at = now + min(FIRST_RETRY * 2 ** min(authorization.failed_checks, 10), LONGEST_RETRY)
    if not due.update(next_check_at=retry_at, failed_checks=authorization.failed_checks + 1):
        return
    if not _may_check(authorization):
        _note(uuid, "too_many_checks", "You have asked for too many checks. They will go on within the hour.")
    elif failure := proofs.check(authorization.method, authorization.site, authorization.challenge_value):
        _note(uuid, failure.code, str(failure))
    else:
        _accept_proof(uuid)


@transaction.atomic
def _accept_proof(uuid: UUID) -> None:
    ownership.lock()
    authorization = Authorization.objects.select_for_update().get(pk=uuid)
    if authorization.status != AuthorizationStatus.PENDING:
        return
    if authorization.code_sent_at is None:
        mailboxes.send_code(authorization, proven=True)
    if sites.is_domain(authorization.site) and not authorization.mailbox_confirmed:
        message = (
            f"The TXT record is right. Now confirm the code that was mailed to {authorization.contact_email}."
        )
        _note(uuid, "mailbox_unconfirmed", message)
    elif admission.too_many_disputes(authorization):
        _note(uuid, "too_many_disputes", "The proof is right, but there were too many disputes today.")
    else:
        admission.admit(authorization)


def _note(uuid: UUID, code: str, message: str) -> None:
    pending = Authorization.objects.filter(pk=uuid, outcome=AuthorizationStatus.PENDING)
    pending.update(last_error=message, last_error_code=code)


def _may_check(authorization: Authorization) -> bool:
    overall = CHECKS_FOR_A_TENANT if authorization.requested_by_id else CHECKS_FOR_A_STRANGER
    of_this_host = f"{authorization.requester} {sites.host_of(authorization.site)}"
    return not (CHECKS_OF_A_HOST.count(of_this_host).excess or overall.count(authorization.requester).excess)


def _require_claimable_domain(host: str, method: str) -> None:
    if method != Method.DNS:
        raise Invalid({"/method": "A whole domain can be proved only by DNS."})
    if suffixes.is_public_suffix(host):
        raise Invalid({"/origin": f"{host} is a public suffix: the names under it belong to other people."})
    if suffix := suffixes.suffix_beneath(host):
        raise Invalid(
            {"/origin": f"{host} has a public suffix beneath it, {suffix}. Enroll each origin instead."}
        )
