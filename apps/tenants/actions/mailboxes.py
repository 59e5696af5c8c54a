"""Confirming a contact's mailbox by a code. That alone never grants a claim or merges two organisations."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from apps.core.audit import Actor
from apps.core.hashing import keyed_hash
from apps.core.mail import outbox
from apps.core.mail.addresses import fold_mailbox
from apps.core.problems import Conflict
from apps.core.quotas import Quota
from apps.tenants import notices
from apps.tenants.actions import first_owners
from apps.tenants.models import Authorization

CODE_DIGITS = 8
CODE_LIFETIME = timedelta(hours=24)
MAX_WRONG_CODES = 5
# Anyone can ask for these. Past the quota, a code is sent once the proof has passed.
UNPROVEN_CODES = Quota("codes to a mailbox", 5)
PROVEN_CODES = Quota("codes to a mailbox about a domain", 10)


def send_confirmation_code(authorization: Authorization, *, proven: bool) -> None:
    """Mail a code to an unconfirmed contact, unless its quota is used up.

    `proven` says whether the site's proof has passed, which decides the quota that is counted.
    """
    address = authorization.contact_email
    if authorization.mailbox_confirmed:
        return
    # An organisation's token can add hundreds of origins, which need no code, so those use the smaller quota.
    if proven and (authorization.scope == "domain" or not authorization.requested_by_id):
        over_quota_by = PROVEN_CODES.increment(
            f"{fold_mailbox(address)} {notices.registrable_domain_of(authorization.site)}"
        )
    else:
        over_quota_by = UNPROVEN_CODES.increment(fold_mailbox(address))
    if over_quota_by:
        return
    code = f"{secrets.randbelow(10**CODE_DIGITS):0{CODE_DIGITS}}"
    authorization.code_hash, authorization.code_sent_at = _hash(authorization, code), timezone.now()
    authorization.save(update_fields=["code_hash", "code_sent_at"])
    outbox.send(address, "confirmation_code", authorization=authorization, code=code)


@transaction.atomic
def confirm_mailbox(actor: Actor, authorization: Authorization, code: str) -> bool:
    """Confirm the contact's mailbox with a code, and return whether the code was right.

    A wrong code is counted, so the caller must let the transaction commit.
    """
    authorization.refresh_from_db(from_queryset=Authorization.objects.select_for_update())
    if authorization.mailbox_confirmed:
        raise Conflict("The mailbox is already confirmed.", code="already_confirmed")
    if authorization.code_sent_at is None:
        raise Conflict(
            "No code has been sent, because that mailbox has had many today. We try again each time the "
            "proof passes a check. If it has already passed, start a new authorization tomorrow.",
            code="no_code",
        )
    if authorization.is_too_old or timezone.now() > authorization.code_sent_at + CODE_LIFETIME:
        raise Conflict("This code has expired. Start a new authorization.", code="authorization_expired")
    if authorization.wrong_codes >= MAX_WRONG_CODES:
        raise Conflict(
            "There were too many wrong codes. Start a new authorization.", code="too_many_attempts"
        )

    typed = "".join(filter(str.isalnum, code.lower().removeprefix("code:")))
    authorization.contact_confirmed = secrets.compare_digest(
        _hash(authorization, typed), authorization.code_hash
    )
    authorization.wrong_codes += not authorization.contact_confirmed
    if authorization.contact_confirmed and authorization.next_check_at:
        authorization.next_check_at = timezone.now()
    authorization.save()
    if authorization.contact_confirmed and authorization.tenant:
        first_owners.confirm_contact(actor, authorization.tenant)
    return authorization.contact_confirmed


def _hash(authorization: Authorization, code: str) -> str:
    return keyed_hash("code", f"{authorization.uuid} {code}".encode()).hex()
