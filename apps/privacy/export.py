"""All that an organisation may see, as a ZIP that is written as it is read.

Rows come through the same access functions and serializers as the API's, afresh for each step.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from django.db.models import Q, QuerySet
from django.template.loader import render_to_string
from django.utils import timezone
from rest_framework.serializers import Serializer

from apps.cases.access import visible_cases
from apps.cases.api.serializers.site import HistoryEntrySerializer, ReportSerializer
from apps.cases.models import Case
from apps.core import audit
from apps.core.audit import Event
from apps.core.models import API_CALLS, AuditEntry
from apps.core.quotas import Quota
from apps.exclusions.access import list_uncovered_classes, visible_policies
from apps.exclusions.api.serializers import ExclusionSerializer
from apps.logchecks import access as log_checks
from apps.privacy import access
from apps.privacy.access import list_suspended_claims
from apps.privacy.api.serializers import RedactionRequestSerializer
from apps.privacy.audit_log import site
from apps.privacy.audit_log.search import CHANGES
from apps.records import disclosure
from apps.records.export import format_csv_rows, stream_csv
from apps.records.models import Unlock
from apps.tenants import access as tenants_access
from apps.tenants.access import MANAGE, MemberCaller, visible_tokens
from apps.tenants.api.serializers.authorizations import AuthorizationSerializer
from apps.tenants.api.serializers.claims import ClaimSerializer, HistoryRequestSerializer
from apps.tenants.api.serializers.disputes import DisputeSerializer
from apps.tenants.api.serializers.members import MemberSerializer
from apps.tenants.api.serializers.tokens import TokenSerializer
from apps.tenants.models import Authorization, Claim, Dispute, HistoryRequest
from apps.webhooks.access import visible_webhooks
from apps.webhooks.api.serializers import DeliverySerializer, WebhookSerializer
from apps.webhooks.mail_choices import topics_of
from apps.webhooks.models import Delivery

# An export of a busy site holds one of the server's threads for minutes.
EXPORTS = Quota("exports of all your data", 10)
ROWS_PER_STEP = 1000

Rows = Iterable[Any]


def export_organisation(caller: MemberCaller) -> Iterator[bytes]:
    """Refuses at once, if at all. One that fails later has no directory, and so cannot pass for whole."""
    caller.require_permission(MANAGE)
    caller.require_second_factor()
    EXPORTS.consume(caller.tenant_id, caller.tenant.quota_factor)
    contents, suspended = _Contents(caller), list_suspended_claims(caller)
    # First, since its first step is read now.
    files: dict[str, Iterator[bytes]] = {
        "records.csv": chain(stream_csv(caller), contents.unlocked_records())
    }
    files |= {f"{name}.jsonl": _as_lines(rows) for name, rows in contents.by_name().items()}
    audit.record(caller.actor, Event.ORGANISATION_EXPORTED, caller.tenant_id)
    return _zipped(chain(files.items(), _left_out(caller, suspended)))


def _left_out(caller: MemberCaller, at_start: list[Claim]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """The last file, if it is needed. It names the sites that had no proof at the start or at the end."""
    if sites := sorted({claim.description for claim in (*at_start, *list_suspended_claims(caller))}):
        yield "LEFT-OUT.txt", iter([render_to_string("export/left_out.txt", {"sites": sites}).encode()])


class _Contents:
    def __init__(self, caller: MemberCaller) -> None:
        self._caller = caller

    def by_name(self) -> dict[str, Rows]:
        caller, tenant, each = self._caller, self._caller.tenant, self._each
        return {
            "organisation": [_fields(tenant, "uuid", "name", "contact_email", "created_at")],
            "members": each(
                lambda: tenants_access.list_members(caller).select_related("mailchoice"),
                MemberSerializer,
                lambda member: {"mail_topics": topics_of(member), "created_at": member.created_at},
            ),
            "invitations": (
                _fields(invitation, "email", "role", "created_at", "expires_at")
                for step in self._steps(lambda: tenants_access.list_sent_invitations(caller))
                for invitation in step
            ),
            "tokens": each(
                lambda: visible_tokens(caller), TokenSerializer, lambda token: _fields(token, "revoked_at")
            ),
            "sites": each(
                lambda: Claim.objects.filter(tenant=tenant),
                ClaimSerializer,
                lambda claim: _fields(claim, "ended_at"),
            ),
            "authorizations": each(
                lambda: Authorization.objects.filter(tenant=tenant), AuthorizationSerializer
            ),
            "disputes": each(
                lambda: Dispute.objects.filter(claim__tenant=tenant).select_related("challenger"),
                DisputeSerializer,
            ),
            "history-requests": each(
                lambda: HistoryRequest.objects.filter(claim__tenant=tenant, claim__ended_at=None),
                HistoryRequestSerializer,
                lambda request: {"origin_uuid": request.claim_id},
            ),
            "cases": each(
                lambda: visible_cases(caller).prefetch_related("history"), ReportSerializer, _history
            ),
            "exclusions": each(
                lambda: visible_policies(caller),
                ExclusionSerializer,
                tenant_id=tenant.uuid,
                not_covered=list_uncovered_classes(),
            ),
            "redaction-requests": (
                {**RedactionRequestSerializer(request).data, "reason": request.reason}
                for step in self._steps(lambda: access.list_own_redaction_requests(caller))
                for request in access.filter_by_owned_sites(caller, step)
            ),
            "log-checks": (
                _fields(check, "uuid", "file_name", "created_at", "lines_read")
                for step in self._steps(lambda: log_checks.visible_checks(caller))
                for check in step
            ),
            "log-check-lines": self._log_lines(),
            "webhooks": each(lambda: visible_webhooks(caller), WebhookSerializer),
            "webhook-deliveries": each(
                lambda: Delivery.objects.filter(webhook__tenant=tenant),
                DeliverySerializer,
                lambda delivery: {"webhook_uuid": delivery.webhook_id},
            ),
            "audit-log": self._audit_log(CHANGES),
            "api-calls": self._audit_log(API_CALLS),
        }

    def unlocked_records(self) -> Iterator[bytes]:
        """More rows for records.csv: those from before its ownership that a log line has unlocked."""
        for step in self._steps(lambda: Unlock.objects.filter(tenant=self._caller.tenant_id)):
            yield format_csv_rows(disclosure.list_unlocked_records(self._caller, step))

    def _each(
        self,
        rows: Callable[[], QuerySet[Any]],
        serializer: type[Serializer[Any]],
        more: Callable[[Any], dict[str, Any]] = lambda row: {},
        **context: Any,
    ) -> Rows:
        show = serializer(context=context).to_representation
        return (show(row) | more(row) for step in self._steps(rows) for row in step)

    def _steps(self, rows: Callable[[], QuerySet[Any]], by: str = "pk") -> Iterator[Sequence[Any]]:
        """No query stays open while a slow client reads, and access is checked again for each step."""
        past = Q()
        while True:
            self._caller.require_valid_credential()
            step = list(rows().filter(past).order_by(*dict.fromkeys([by, "pk"]))[:ROWS_PER_STEP])
            yield step
            if len(step) < ROWS_PER_STEP:
                return
            last = getattr(step[-1], by)
            past = Q((f"{by}__gte", last)) & (Q((f"{by}__gt", last)) | Q(pk__gt=step[-1].pk))

    def _log_lines(self) -> Rows:
        caller = self._caller
        for uuid in list(log_checks.visible_checks(caller).values_list("pk", flat=True)):
            check = log_checks.get_check(caller, uuid)
            if log_checks.can_read_lines(caller, check):
                for step in self._steps(partial(log_checks.visible_lines, caller, check), by="position"):
                    for row in log_checks.list_rows(caller, step):
                        yield {
                            "log_check_uuid": uuid,
                            **_fields(row.line, "number", "request_uuid", "result", "method"),
                            **_fields(row, "time", "place", "address", "mismatches"),
                        }

    def _audit_log(self, kind: Q) -> Rows:
        for step in self._steps(
            lambda: AuditEntry.objects.filter(kind, tenant=self._caller.tenant_id), by="at"
        ):
            for line in site.build_lines(self._caller, step):
                yield _fields(line, "at", "who", "address", "event", "subject", "details")


def _fields(row: object, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def _history(case: Case) -> dict[str, Any]:
    entries = sorted(case.history.all(), key=lambda entry: entry.created_at)
    return {"history": list(HistoryEntrySerializer(entries, many=True).data)}


def _as_lines(rows: Rows) -> Iterator[bytes]:
    return (msgspec.json.encode(row) + b"\n" for row in rows)


class _Pipe(io.RawIOBase):
    """Holds what `ZipFile` has written until it is sent. It cannot seek, so sizes follow their files."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def drain(self) -> Iterator[bytes]:
        if self._written:
            yield bytes(self._written)
            self._written.clear()


def _zipped(files: Iterable[tuple[str, Iterator[bytes]]]) -> Iterator[bytes]:
    pipe = _Pipe()
    with ZipFile(pipe, "w") as archive:
        for name, chunks in files:
            entry = ZipInfo(name, timezone.now().timetuple()[:6])
            entry.compress_type = ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as file:
                for chunk in chunks:
                    file.write(chunk)
                    yield from pipe.drain()
    yield from pipe.drain()
