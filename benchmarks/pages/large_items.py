"""Things that can grow large: a case, a mail, the inbox, a webhook's log, a crawler's addresses.

Each grows with the number of organisations, and with 10,000 is at its stated limit or far above real use.
"""

import random
from datetime import timedelta
from email.message import EmailMessage
from ipaddress import IPv4Address
from uuid import uuid4

from django.db.models import Model
from django.urls import reverse
from django.utils import timezone

from apps.accounts.models import User
from apps.cases.limits import MAX_CANNED_REPLIES
from apps.cases.models import CannedReply, Case
from apps.crawlers.models import CrawlerClass
from apps.crawlers.profiles import MAX_ADDRESS_RANGES
from apps.exclusions.models import Policy
from apps.inbox.actions import receive_mail
from apps.inbox.models import ReceivedMail, State
from apps.tenants.models import Claim
from apps.webhooks.models import Delivery, Outcome, Webhook

FULL_SIZE = 10_000
MESSAGES_IN_CASE = 200
MAIL_BYTES = 25 * 1024**2
MAILS = DELIVERIES = 100_000


def make(tenants: int, busy: Claim, staff: User) -> dict[str, str]:
    """Return the paths of the pages that the tour would not choose by itself, by their names."""

    def scaled(full: int) -> int:
        return max(1, full * tenants // FULL_SIZE)

    first = IPv4Address("198.18.0.0")
    CrawlerClass.objects.update(addresses=[f"{first + 2 * n}/32" for n in range(scaled(MAX_ADDRESS_RANGES))])
    CannedReply.objects.bulk_create(
        CannedReply(title=f"Reply {n}", text="Thank you. " * 50)
        for n in range(scaled(MAX_CANNED_REPLIES - 1))
    )
    large_mail = _fill_inbox(scaled(MAILS), scaled(MAIL_BYTES))
    case = _lengthen_case(busy, staff, scaled(MESSAGES_IN_CASE))
    limit = Policy.objects.get(site=busy.site, requests_per_minute__gt=0)
    webhook = Webhook.objects.get(tenant=None)
    _fill_log(webhook, scaled(DELIVERIES))
    return {
        "staff: a large mail": reverse("staff:inbox_mail", args=[large_mail.pk]),
        "staff: a long case": reverse("staff:case", args=[case.pk]),
        "staff: a long case, by the API": reverse("staff_api:case", args=[case.pk]),
        "busy: a long case": reverse("site:case", args=[busy.tenant_id, case.pk]),
        "busy: a long case's history, by the API": reverse("site_api:abuse_report_history", args=[case.pk]),
        "busy: a limit": reverse("site:exclusion", args=[busy.tenant_id, limit.uuid]),
        "staff: a delivery": reverse(
            "staff:webhook_delivery", args=[webhook.pk, webhook.deliveries.first().pk]
        ),
    }


def _fill_inbox(count: int, largest_bytes: int) -> ReceivedMail:
    """Half of the mail waits, and half is set aside. Return the largest."""
    small, largest = _receive(1000), _receive(largest_bytes)
    ReceivedMail.objects.bulk_create(
        (
            _copy(small, fingerprint=uuid4().hex, state=state, created_at=at, set_aside_at=at)
            for state in (State.WAITING, State.SET_ASIDE)
            for at in _list_times(count // 2)
        ),
        batch_size=1000,
    )
    return largest


def _receive(attached_bytes: int) -> ReceivedMail:
    mail = EmailMessage()
    mail["From"], mail["Subject"], mail["Precedence"] = "admin@example.org", "Your crawler", "bulk"
    mail.set_content("It is slowing https://example.org down. Our log is attached.")
    mail.add_attachment(random.randbytes(attached_bytes), "application", "gzip", filename="access.log.gz")
    return receive_mail(bytes(mail))


def _lengthen_case(busy: Claim, staff: User, messages: int) -> Case:
    """Add replies, messages and notes to the busy site's case, and return it."""
    case = Case.objects.get(tenant=busy.tenant_id)
    entry, activity = case.history.first(), case.activity.first()
    for number, at in enumerate(_list_times(messages), start=case.revision + 1):
        if number % 3:
            kind = entry.Kind.STAFF_REPLY if number % 3 == 1 else entry.Kind.REPORTER_MESSAGE
            (written := _copy(entry, event=kind, message="It is still too fast. " * 20, created_at=at)).save()
            _copy(activity, revision=number, entry_id=written.pk).save()
        else:
            note = case.notes.create(author=staff, text="Looked at the records. " * 20, created_at=at)
            _copy(activity, revision=number, kind=activity.Kind.NOTE, entry_id=None, note_id=note.pk).save()
    Case.objects.filter(pk=case.pk).update(revision=case.revision + messages)
    return case


def _fill_log(webhook: Webhook, count: int) -> None:
    sent = {"type": Delivery.TEST, "data": {}, "outcome": Outcome.DELIVERED, "due_at": None}
    Delivery.objects.bulk_create(
        (Delivery(webhook=webhook, subject=uuid4(), created_at=at, **sent) for at in _list_times(count)),
        batch_size=1000,
    )


def _list_times(count: int) -> list:
    """Spread over the last 29 days, oldest first."""
    now = timezone.now()
    return [now - timedelta(days=29) * (count - n) / count for n in range(count)]


def _copy(row: Model, **changes: object) -> Model:
    fields = [field.attname for field in row._meta.concrete_fields if not field.primary_key]
    return type(row)(**{name: getattr(row, name) for name in fields} | changes)
