"""Starting, checking and cancelling authorizations."""

from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from apps.core import audit
from apps.core.audit import SYSTEM, Event
from apps.core.callers import Caller
from apps.core.problems import Conflict, Forbidden, Invalid
from apps.core.rate_limits import HOUR, Limit, address_key
from apps.tenants import proofs, quotas, sites
from apps.tenants.access import MemberCaller, SiteCaller, TokenCaller
from apps.tenants.actions import disputes, granting, locking, mailboxes
from apps.tenants.models import Authorization, AuthorizationStatus, Dispute, Method, Permission
from apps.tenants.models.enrollment import CANCELLED

FIRST_RETRY = timedelta(seconds=10)
LONGEST_RETRY = timedelta(minutes=5)
# Checks send requests to other people's servers. They are counted by who asked, and never by site alone,
# so that strangers cannot use up the real owner's.
CHECKS_OF_A_HOST = Limit("checks-of-a-host", 120, HOUR)
CHECKS_FOR_A_STRANGER = Limit("checks-for-an-address", 1000, HOUR)
CHECKS_FOR_A_TENANT = Limit("checks-for-a-tenant", 10_000, HOUR)


@transaction.atomic
def start_authorization(
    caller: Caller, site: str, method: str, contact_email: str = ""
) -> tuple[Authorization, str]:
    """Create an authorization, and return it with its enrollment secret.

    This behaves the same whether or not the site is already enrolled.
    """
    if sites.is_domain(site):
        _require_claimable_domain(sites.host_of(site), method)
    authorization = Authorization(
        site=site,
        method=method,
        challenge_value=proofs.generate_value(),
        contact_email=contact_email,
        requester=_requester(caller),
        expires_at=_expiry(),
    )
    if isinstance(caller, SiteCaller):
        caller.require_permission(Permission.WRITE_ORIGINS)
        if site not in caller.covered_parts(site):
            raise Forbidden("This token is limited to other origins.", code="origin_not_covered")
        quotas.ENROLLMENTS.consume(caller)
        authorization.tenant, authorization.contact_email = caller.tenant, caller.tenant.contact_email
        authorization.requested_by = caller.token if isinstance(caller, TokenCaller) else None
        authorization.member = caller.membership if isinstance(caller, MemberCaller) else None
    elif not contact_email:
        raise Invalid({"/contact_email": "This field is required."})
    secret = authorization.generate_secret()
    authorization.save()
    mailboxes.send_confirmation_code(authorization, proven=False)
    audit.record(
        caller.actor, Event.AUTHORIZATION_CREATED, authorization.uuid, site=authorization.description
    )
    return authorization, secret


def start_or_resume_authorization(caller: MemberCaller, site: str, method: str) -> Authorization:
    """Return the organisation's unfinished authorization for the site, or start a new one.

    The earlier one is reused because its value may already be published. The secret is discarded.
    """
    caller.require_permission(Permission.WRITE_ORIGINS)
    earlier = Authorization.objects.filter(tenant=caller.tenant, site=site).order_by("created_at").last()
    if earlier and (earlier.can_continue or earlier.outcome == AuthorizationStatus.DISPUTED):
        return earlier
    return start_authorization(caller, site, method)[0]


@transaction.atomic
def renew_and_check_authorization(caller: MemberCaller, authorization: Authorization, method: str) -> None:
    """Schedule a check of the same value by `method`, for a new period and in this member's name."""
    caller.require_permission(Permission.WRITE_ORIGINS)
    authorization.refresh_from_db(from_queryset=Authorization.objects.select_for_update())
    if authorization.outcome != AuthorizationStatus.PENDING:
        return
    if not authorization.can_continue:
        raise Conflict("This attempt cannot go on. Start again.", code="authorization_expired")
    if sites.is_domain(authorization.site):
        _require_claimable_domain(authorization.host, method)
    if authorization.status == AuthorizationStatus.EXPIRED:
        quotas.ENROLLMENTS.consume(caller)
    # Renewing must not keep a value usable for longer than the restart window.
    authorization.expires_at = min(_expiry(), authorization.usable_until)
    authorization.member, authorization.requester = caller.membership, _requester(caller)
    authorization.method, authorization.failed_checks = method, 0
    authorization.last_error = authorization.last_error_code = ""
    authorization.save()
    request_authorization_check(authorization)


@transaction.atomic
def cancel_authorization(caller: MemberCaller, authorization: Authorization) -> None:
    """End an attempt, and the disputes that it opened. A domain that was already granted stays."""
    caller.require_permission(Permission.WRITE_ORIGINS)
    locking.lock_ownership()
    authorization.refresh_from_db(from_queryset=Authorization.objects.select_for_update())
    unresolved = list(authorization.disputes.filter(status__in=Dispute.UNRESOLVED))
    if authorization.claim_id and not unresolved:
        raise Conflict("The proof has already passed. You can remove the site instead.", code="already_valid")
    for dispute in unresolved:
        # The holder reads this entry of the audit log, and must not learn who challenged it.
        disputes.dismiss_dispute(SYSTEM, dispute, "The challenger has withdrawn.")
    if not authorization.claim_id:
        granting.reject_authorization(
            authorization, CANCELLED, "A member of the organisation cancelled this."
        )
    audit.record(
        caller.actor, Event.ORGANISATION_CHANGED, caller.tenant_id, cancelled=authorization.description
    )


def request_authorization_check(authorization: Authorization) -> None:
    """Schedule an immediate check of a pending authorization's proof."""
    if authorization.status == AuthorizationStatus.EXPIRED:
        raise Conflict("This challenge has expired. Start a new authorization.", code="authorization_expired")
    pending = Authorization.objects.filter(pk=authorization.pk, outcome=AuthorizationStatus.PENDING)
    pending.update(next_check_at=timezone.now(), check_awaited=True)


def check_authorization(uuid: UUID) -> None:
    """Look for the proof if a check is due, and record the error or act on the proof."""
    now = timezone.now()
    due = Authorization.objects.filter(pk=uuid, next_check_at__lte=now)
    authorization = due.first()
    if authorization is None:
        return
    if authorization.status != AuthorizationStatus.PENDING:
        due.update(next_check_at=None, check_awaited=False)
        return
    # Advance `next_check_at` first, so that a duplicate task skips the row and a crash leads to a retry.
    retry_at = now + min(FIRST_RETRY * 2 ** min(authorization.failed_checks, 10), LONGEST_RETRY)
    if not due.update(next_check_at=retry_at, failed_checks=authorization.failed_checks + 1):
        return
    if not _increment_check_limits(authorization):
        _record_error(
            authorization,
            "too_many_checks",
            "You have asked for too many checks. They will go on within the hour.",
        )
    elif failure := proofs.check(authorization.method, authorization.site, authorization.challenge_value):
        _record_error(authorization, failure.code, str(failure))
    else:
        _accept_proof(uuid, authorization.method)


@transaction.atomic
def _accept_proof(uuid: UUID, method: str) -> None:
    locking.lock_ownership()
    authorization = Authorization.objects.select_for_update().get(pk=uuid)
    # The method may have been changed during the check, and a file must not pass for a DNS record.
    if authorization.status != AuthorizationStatus.PENDING or authorization.method != method:
        return
    if authorization.code_sent_at is None:
        mailboxes.send_confirmation_code(authorization, proven=True)
    if sites.is_domain(authorization.site) and not authorization.mailbox_confirmed:
        _record_error(authorization, "mailbox_unconfirmed", _describe_missing_code(authorization))
    elif granting.increment_dispute_quotas(authorization):
        _record_error(
            authorization, "too_many_disputes", "The proof is right, but there were too many disputes today."
        )
    else:
        granting.grant_or_dispute(authorization)


def _describe_missing_code(authorization: Authorization) -> str:
    address = authorization.contact_email
    if authorization.code_sent_at:
        return f"The TXT record is right. Now confirm the code that was mailed to {address}."
    return (
        f"The TXT record is right, but no code has been sent: {address} has had too many today. "
        "Start a new authorization with another address, or after midnight UTC."
    )


def _record_error(checked: Authorization, code: str, message: str) -> None:
    pending = Authorization.objects.filter(
        pk=checked.pk, method=checked.method, outcome=AuthorizationStatus.PENDING
    )
    pending.update(last_error=message, last_error_code=code, checked_at=timezone.now(), check_awaited=False)


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.UCAP_CHALLENGE_SECONDS)


def _requester(caller: Caller) -> str:
    """Return whose limits the checks count towards.

    An organisation with no proven site counts as its network address, so that signing up allows no more
    checks.
    """
    if isinstance(caller, SiteCaller) and not caller.tenant.is_proven:
        return address_key(caller.actor.address)
    return str(caller.rate_limit_key)


def _increment_check_limits(authorization: Authorization) -> bool:
    """Count one check, and return whether it is within the limits."""
    tenant = authorization.tenant
    overall = CHECKS_FOR_A_TENANT if tenant and tenant.is_proven else CHECKS_FOR_A_STRANGER
    of_this_host = f"{authorization.requester} {sites.host_of(authorization.site)}"
    return not (
        CHECKS_OF_A_HOST.increment(of_this_host).over_limit_by
        or overall.increment(authorization.requester).over_limit_by
    )


def _require_claimable_domain(host: str, method: str) -> None:
    if method != Method.DNS:
        raise Invalid({"/method": "A whole domain can be proved only by DNS."})
    if sites.is_public_suffix(host):
        raise Invalid({"/origin": f"{host} is a public suffix: the names under it belong to other people."})
    if suffix := sites.find_suffix_beneath(host):
        raise Invalid(
            {"/origin": f"{host} has a public suffix beneath it, {suffix}. Add each site on its own instead."}
        )
