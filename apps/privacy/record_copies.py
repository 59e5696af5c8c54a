"""Removes a redacted record's path and address from evidence, log checks, exclusions and the audit log.

Call these under `permit_changes`. `requests` has one entry for each use of the id that was not yet redacted.
"""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from django.db.models import Q

from apps.cases import search
from apps.cases.models import Case, CaseSite, CitedRecord
from apps.core.api import idempotency
from apps.core.models import API_CALLS, AuditEntry
from apps.exclusions import feed
from apps.exclusions.models import REDACTED_PATH, Block, Policy, Status, list_covering_paths
from apps.logchecks.models import Line, Result
from apps.privacy.mentions import RequestDetails, redact_strings, strings_in
from apps.records.targets import REDACTED
from apps.tenants import sites
from ucap.logs.comparison import TIME_TOLERANCE

# In an item about the request, these go even if they differ from the record.
_DETAIL_FIELDS = ("url", "uri", "target", "path", "query", "query_string", "args", "source_ip", "ip")


def redact_evidence(uuid: UUID, requests: Collection[RequestDetails]) -> None:
    """Redact the evidence of cases that cite the request, or are about its site and time."""
    citing = set(CitedRecord.objects.filter(request_uuid=uuid).values_list("case", flat=True))
    nearby: set[UUID] = set()
    for request in requests:
        same_time = CaseSite.objects.filter(
            site=request.site,
            case__since__lte=request.timestamp + TIME_TOLERANCE,
        ).exclude(case__until__lt=request.timestamp - TIME_TOLERANCE)
        nearby.update(same_time.values_list("case", flat=True))
    for case in Case.objects.select_for_update().filter(pk__in=citing | nearby).order_by("pk"):
        evidence = [_redact_item(item, uuid, requests, cited=case.pk in citing) for item in case.evidence]
        if evidence != case.evidence:
            case.evidence = evidence
            case.save(update_fields=["evidence"])
            search.index_case(case)
            idempotency.erase_replies_about(case.uuid)


def _redact_item(item: dict[str, Any], uuid: UUID, requests: Collection[RequestDetails], cited: bool) -> Any:
    """Redact one piece of evidence.

    One with no id is taken to be about the request if it has the path. The address alone is too common.
    """
    named = str(item.get("request_uuid") or "").strip().lower().replace("-", "")
    if named and named != uuid.hex:
        return item
    is_about_it = named or any(request.path_is_in(text) for text in strings_in(item) for request in requests)
    if is_about_it:
        item = {name: REDACTED if name in _DETAIL_FIELDS else value for name, value in item.items()}
    return _redact_mentions(item, requests) if is_about_it or cited else item


def redact_log_lines(uuid: UUID, requests: Collection[RequestDetails]) -> None:
    """Erase the target and address of the log checks' lines that show this request."""
    # Other lines with the id only quote it, and may be another organisation's.
    matched_record = Q(recorded_at__isnull=False) | Q(result=Result.EXPIRED)
    keys = list(Line.objects.filter(matched_record, request_uuid=uuid).values_list("pk", flat=True))
    for request in requests:
        period = (request.timestamp - TIME_TOLERANCE, request.timestamp + TIME_TOLERANCE)
        unmatched = Line.objects.filter(site=request.site, recorded_at=None, timestamp__range=period)
        keys += (key for key, target in unmatched.values_list("pk", "target") if request.path_is_in(target))
    Line.objects.filter(pk__in=keys).update(target="", source_ip="")


def redact_policies(uuid: UUID, requests: Collection[RequestDetails]) -> None:
    """Hide the path of each exclusion or block that was made from the request, or is for its very path."""
    concerned = Q(pk__in=[])
    for request in requests:
        # The pages exclude a path both with and without www.
        names = list(filter(None, [request.site, sites.find_www_variant(request.site)]))
        made_from_it = Q(site__in=[*names, *sites.covering_keys(request.site)], related_request_uuid=uuid)
        concerned |= made_from_it | Q(site__in=names, path=request.path) if request.path else made_from_it
    if not Policy.objects.filter(concerned).exists():
        return
    # Every other writer of a policy holds this, and saves all its fields.
    feed.lock()
    for policy in Policy.objects.filter(concerned):
        if (policy.path or policy.pattern) and any(
            policy.path in list_covering_paths(request.path) for request in requests
        ):
            policy.path_redacted, policy.requested_path, policy.reason = True, REDACTED_PATH, ""
        policy.reason = _redact_mentions(policy.reason, requests)
        policy.rejection_reason = _redact_mentions(policy.rejection_reason, requests)
        policy.save(update_fields=["path_redacted", "requested_path", "reason", "rejection_reason"])
        for block in Block.objects.filter(policy=policy):
            block.reason = _redact_mentions(block.reason, requests)
            block.lift_reason = _redact_mentions(block.lift_reason, requests)
            block.save(update_fields=["reason", "lift_reason"])
        for entry in AuditEntry.objects.filter(~API_CALLS, subject=str(policy.uuid)):
            scope = {"scope": policy.description} if "scope" in entry.detail else {}
            entry.detail = _redact_mentions(entry.detail, requests) | scope
            entry.save(update_fields=["detail"])
        idempotency.erase_replies_about(policy.uuid)


def erase_paths_of_ended_policies() -> None:
    """Erase the redacted paths of ended policies, which the fleet no longer needs."""
    ended = Policy.objects.filter(path_redacted=True, status__in=[Status.REVOKED, Status.REJECTED])
    ended.exclude(path=REDACTED_PATH).update(path=REDACTED_PATH)
    ended.exclude(pattern__in=["", REDACTED_PATH]).update(pattern=REDACTED_PATH)


def _redact_mentions(value: Any, requests: Collection[RequestDetails]) -> Any:
    return redact_strings(value, lambda text: any(request.is_in(text) for request in requests))
