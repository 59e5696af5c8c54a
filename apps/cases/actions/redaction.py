"""Removes personal data from cases and their search index. The caller authorises and audits it."""

from django.db.models import QuerySet

from apps.cases import search
from apps.cases.actions.revisions import lock_case
from apps.cases.models import Case, CitedRecord
from apps.core.database.append_only import permit_changes
from apps.records.targets import REDACTED, strip_to_origin


def redact_case(case: Case) -> None:
    """Leaves the type, the request ids, and each status with its time."""
    with permit_changes():
        case = lock_case(case)
        case.report_message, case.message, case.evidence, case.complainant = REDACTED, REDACTED, [], ""
        case.save()
        case.history.update(message=REDACTED)
        case.notes.update(text=REDACTED)
        redact_cited_records(case.records.all())
        search.index_case(case)


def redact_cited_records(copies: QuerySet[CitedRecord]) -> int:
    """Leaves each copy's id, origin, time, method, class and status. Returns how many there were."""
    with permit_changes():
        cases = list(Case.objects.select_for_update().filter(pk__in=copies.values("case")).order_by("pk"))
        for copy in copies:
            copy.url, copy.target_hash, copy.source_ip, copy.job = strip_to_origin(copy.url), b"", "", ""
            copy.save()
        for case in cases:
            search.index_case(case)
    return len(copies)
