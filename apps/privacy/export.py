"""Exports all that an organisation may see as a ZIP, which is streamed as its rows are read.

Rows come through each app's access functions and serializers, as the API's do.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import msgspec
from django.db.models import Q, QuerySet
from django.template.loader import render_to_string
from rest_framework.serializers import Serializer

from apps.cases.access import list_own_attachments, visible_cases
from apps.cases.api.serializers.site import HistoryEntrySerializer, ReportSerializer
from apps.cases.models import Case
from apps.core import audit
from apps.core.audit import Event
from apps.core.models import API_CALLS, AuditEntry
from apps.core.quotas import Quota
from apps.exclusions.access import list_uncovered_classes, visible_policies
from apps.exclusions.api.serializers import ExclusionSerializer
from apps.inbox.access import list_own_mail
from apps.logchecks import access as log_checks
from apps.privacy import access
from apps.privacy.access import list_suspended_claims
from apps.privacy.api.serializers import RedactionRequestSerializer
from apps.privacy.audit_log.search import CHANGES
from apps.privacy.audit_log.site import build_lines
from apps.privacy.zip_stream import stream_zip
from apps.records import disclosure
from apps.records.access import list_unlocks
from apps.records.export import format_csv_rows, stream_csv
from apps.tenants import access as tenants_access
from apps.tenants.access import MANAGE, MemberCaller, visible_tokens
from apps.tenants.api.serializers.authorizations import AuthorizationSerializer
from apps.tenants.api.serializers.claims import ClaimSerializer, HistoryRequestSerializer
from apps.tenants.api.serializers.disputes import DisputeSerializer
from apps.tenants.api.serializers.members import MemberSerializer
from apps.tenants.api.serializers.tokens import TokenSerializer
from apps.tenants.models import Claim
from apps.webhooks.access import list_all_deliveries, visible_webhooks
from apps.webhooks.api.serializers import DeliverySerializer, WebhookSerializer

# An export of a busy site holds one of the server's threads for minutes.
EXPORTS = Quota("exports of all your data", 10)
ROWS_PER_STEP = 1000

Rows = Iterable[Any]


def export_organisation(caller: MemberCaller) -> Iterator[bytes]:
    """Return the ZIP's chunks.

    Permission and quota are checked before this returns. A ZIP that fails later has no directory at its end,
    so it cannot be mistaken for a complete one.
    """
    caller.require_permission(MANAGE)
    caller.require_second_factor()
    EXPORTS.consume(caller.tenant_id, caller.tenant.quota_factor)
    contents, suspended = _Contents(caller), list_suspended_claims(caller)
    # This file comes first, because `stream_csv` reads its first batch at once.
    files: dict[str, Iterator[bytes]] = {
        "records.csv": chain(stream_csv(caller), contents.unlocked_records())
    }
    files |= {f"{name}.jsonl": _as_lines(rows) for name, rows in contents.by_name().items()}
    audit.record(caller.actor, Event.ORGANISATION_EXPORTED, caller.tenant_id)
    return stream_zip(chain(files.items(), contents.case_files(), _omissions_file(caller, suspended)))


def _omissions_file(caller: MemberCaller, at_start: list[Claim]) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Yield a last file that lists the sites whose proof was missing at the start or the end, if any."""
    if sites := sorted({claim.description for claim in (*at_start, *list_suspended_claims(caller))}):
        yield "LEFT-OUT.txt", iter([render_to_string("export/left_out.txt", {"sites": sites}).encode()])


class _Contents:
    """Reads each file's rows lazily, in batches."""

    def __init__(self, caller: MemberCaller) -> None:
        self._caller = caller

    def by_name(self) -> dict[str, Rows]:
        """Return the rows of each JSON Lines file, by the file's name."""
        caller, tenant, serialize = self._caller, self._caller.tenant, self._serialize
        return {
            "organisation": [_fields(tenant, "uuid", "name", "contact_email", "created_at")],
            "members": serialize(
                lambda: tenants_access.list_members(caller).select_related("mailchoice"),
                MemberSerializer,
                lambda member: {"mail_topics": member.mail_topics, "created_at": member.created_at},
            ),
            "invitations": (
                _fields(invitation, "email", "role", "created_at", "expires_at")
                for batch in self._batches(lambda: tenants_access.list_sent_invitations(caller))
                for invitation in batch
            ),
            "tokens": serialize(
                lambda: visible_tokens(caller), TokenSerializer, lambda token: _fields(token, "revoked_at")
            ),
            "sites": serialize(
                lambda: tenants_access.list_claims_including_ended(caller),
                ClaimSerializer,
                lambda claim: _fields(claim, "ended_at"),
            ),
            "authorizations": serialize(
                lambda: tenants_access.list_all_authorizations(caller), AuthorizationSerializer
            ),
            "disputes": serialize(
                lambda: tenants_access.list_all_disputes(caller),
                DisputeSerializer,
            ),
            "history-requests": serialize(
                lambda: tenants_access.list_all_history_requests(caller),
                HistoryRequestSerializer,
                lambda request: {"origin_uuid": request.claim_id},
            ),
            "cases": serialize(
                lambda: visible_cases(caller).prefetch_related("history__attachments"),
                ReportSerializer,
                _history_fields,
            ),
            "exclusions": serialize(
                lambda: visible_policies(caller),
                ExclusionSerializer,
                tenant_id=tenant.uuid,
                not_covered=list_uncovered_classes(),
            ),
            "redaction-requests": (
                {**RedactionRequestSerializer(request).data, "reason": request.reason}
                for batch in self._batches(lambda: access.list_own_redaction_requests(caller))
                for request in access.filter_by_owned_sites(caller, batch)
            ),
            "log-checks": (
                _fields(check, "uuid", "file_name", "created_at", "lines_read")
                for batch in self._batches(lambda: log_checks.visible_checks(caller))
                for check in batch
            ),
            "log-check-lines": self._log_lines(),
            "webhooks": serialize(lambda: visible_webhooks(caller), WebhookSerializer),
            "webhook-deliveries": serialize(
                lambda: list_all_deliveries(caller),
                DeliverySerializer,
                lambda delivery: {"webhook_uuid": delivery.webhook_id},
            ),
            "audit-log": self._audit_log(CHANGES),
            "api-calls": self._audit_log(API_CALLS),
        }

    def case_files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield the files and the received mail of its cases, each read only when its turn comes."""
        for batch in self._batches(lambda: list_own_attachments(self._caller)):
            for file in batch:
                yield f"cases/{file.case_id}/{file.uuid}/{file.name}", _read_column(file, "content")
        for batch in self._batches(lambda: list_own_mail(self._caller)):
            for mail in batch:
                yield f"cases/{mail.case_id}/{mail.uuid}.eml", _read_column(mail, "original")

    def unlocked_records(self) -> Iterator[bytes]:
        """Yield more rows for records.csv: records from before a claim that a log line unlocked."""
        for batch in self._batches(lambda: list_unlocks(self._caller)):
            yield format_csv_rows(disclosure.list_unlocked_records(self._caller, batch))

    def _serialize(
        self,
        rows: Callable[[], QuerySet[Any]],
        serializer: type[Serializer[Any]],
        extra_fields: Callable[[Any], dict[str, Any]] = lambda row: {},
        **context: Any,
    ) -> Rows:
        show = serializer(context=context).to_representation
        return (show(row) | extra_fields(row) for batch in self._batches(rows) for row in batch)

    def _batches(self, rows: Callable[[], QuerySet[Any]], by: str = "pk") -> Iterator[Sequence[Any]]:
        """Yield the rows in batches, ordered by `by`.

        Access is checked again for each batch, and no query stays open while a slow client reads.
        """
        after_last = Q()
        while True:
            self._caller.require_valid_credential()
            batch = list(rows().filter(after_last).order_by(*dict.fromkeys([by, "pk"]))[:ROWS_PER_STEP])
            yield batch
            if len(batch) < ROWS_PER_STEP:
                return
            last = getattr(batch[-1], by)
            after_last = Q((f"{by}__gte", last)) & (Q((f"{by}__gt", last)) | Q(pk__gt=batch[-1].pk))

    def _log_lines(self) -> Rows:
        caller = self._caller
        for uuid in list(log_checks.visible_checks(caller).values_list("pk", flat=True)):
            check = log_checks.get_check(caller, uuid)
            if log_checks.can_read_lines(caller, check):
                for batch in self._batches(partial(log_checks.visible_lines, caller, check), by="position"):
                    for row in log_checks.list_rows(caller, batch):
                        yield {
                            "log_check_uuid": uuid,
                            **_fields(row.line, "file", "number", "request_uuid", "result", "method"),
                            "time": row.time,
                            "place": row.host_and_target,
                            "address": row.address,
                            "mismatches": row.mismatches,
                        }

    def _audit_log(self, kind: Q) -> Rows:
        for batch in self._batches(
            lambda: AuditEntry.objects.filter(kind, tenant=self._caller.tenant_id), by="at"
        ):
            for line in build_lines(self._caller, batch):
                yield _fields(line, "at", "who", "address", "event", "subject", "details")


def _fields(row: object, *names: str) -> dict[str, Any]:
    return {name: getattr(row, name) for name in names}


def _read_column(row: Any, name: str) -> Iterator[bytes]:
    """Yield a large value without keeping it on the row, or nothing if it has been erased meanwhile."""
    yield from map(bytes, filter(None, type(row).objects.filter(pk=row.pk).values_list(name, flat=True)))


def _history_fields(case: Case) -> dict[str, Any]:
    entries = sorted(case.history.all(), key=lambda entry: entry.created_at)
    return {"history": list(HistoryEntrySerializer(entries, many=True).data)}


def _as_lines(rows: Rows) -> Iterator[bytes]:
    return (msgspec.json.encode(row) + b"\n" for row in rows)
