"""How a reporter reaches a case without signing in: its signed reply address, and a complaint's link.

The address lets its holder add a message, and nothing more. The link also shows the conversation.
"""

import re
from typing import Any
from uuid import UUID

from django.conf import settings
from django.utils.crypto import constant_time_compare

from apps.cases.models import Case, MailThread
from apps.core.hashing import keyed_hash
from apps.core.http.urls import absolute_url
from apps.core.mail.outbox import make_thread_headers
from apps.core.signed_ids import read_signed_id, sign_id

# A case's reference and 80 bits of signature, after the "+" of an address or in the id of a thread.
_TAG = re.compile(r"(?:\+|thread\.)([0-9a-f]{8}-[0-9a-f]{20})@", re.IGNORECASE)
# Each costs a query.
MAX_TAGS_TRIED = 10


def make_tag(uuid: UUID) -> str:
    """Return a case's signed tag. Like a signed id, it survives a new letter case and a new secret key."""
    return f"{uuid.hex[:8]}-{keyed_hash('reply address', uuid.bytes).hex()[:20]}"


def get_reply_address(case: Case) -> str | None:
    """Return the address at which mail joins the case, or None if the portal has no inbox."""
    if not settings.UCAP_INBOX_ADDRESS:
        return None
    name, _, domain = settings.UCAP_INBOX_ADDRESS.rpartition("@")
    return f"{name}+{make_tag(case.uuid)}@{domain}"


def list_tags(text: str) -> list[str]:
    """Return what looks like a case's tag in some headers, in order. No signature is checked."""
    return list(dict.fromkeys(tag.lower() for tag in _TAG.findall(text)))[:MAX_TAGS_TRIED]


def find_case_by_tag(text: str) -> Case | None:
    """Return the first case whose correctly signed tag is in the text."""
    for tag in list_tags(text):
        for case in filter_by_reference(tag[:8]):
            if constant_time_compare(tag, make_tag(case.uuid)):
                return case
    return None


def filter_by_reference(reference: str) -> list[Case]:
    """Return the cases with these eight hex digits as their reference. Two may share one."""
    return list(Case.objects.filter(pk__range=(UUID(reference + "0" * 24), UUID(reference + "f" * 24))))


def get_reporter_mail_context(case: Case) -> dict[str, Any]:
    """Return the `headers` of a mail to the case's reporter, and the `thread` that it continues, if any."""
    thread = MailThread.objects.filter(case=case).first()
    headers = make_thread_headers(make_tag(case.uuid), thread.message_id if thread else "")
    if address := get_reply_address(case):
        headers["Reply-To"] = address
    return {"headers": headers, "thread": thread}


def get_complaint_url(case: Case) -> str:
    """Return the link at which a complainant follows their case."""
    return absolute_url("complaint_case", sign_id("complaint", case.uuid))


def read_complaint_token(token: str) -> UUID | None:
    """Return the id of the case that a complainant's link was made for, or None."""
    return read_signed_id("complaint", token)
