"""Removing personal data from cases and their search index. The caller checks permission and audits."""

from django.db.models import QuerySet

from apps.cases import search
from apps.cases.actions.revisions import lock_case
from apps.cases.models import Case, CitedRecord, MailThread
from apps.core.database.append_only import permit_changes
from apps.records.targets import REDACTED, strip_to_origin


def redact_case(case: Case) -> None:
    """Erase the case's text and files, keeping its type, its request ids, and each status with its time."""
    with permit_changes():
        case = lock_case(case)
        case.report_message, case.message, case.evidence, case.complainant = REDACTED, REDACTED, [], ""
        case.subject = ""
        case.save()
        case.history.update(message=REDACTED)
        case.notes.update(text=REDACTED)
        case.attachments.all().delete()
        MailThread.objects.filter(case=case).delete()
        redact_cited_records(case.records.all())
        search.index_case(case)


def redact_cited_records(copies: QuerySet[CitedRecord]) -> int:
    """Erase the path, address and job of cases' copies of records, and return their number.

    Each copy keeps its id, origin, time, method, class and status.
    """
    with permit_changes():
        cases = list(Case.objects.select_for_update().filter(pk__in=copies.values("case")).order_by("pk"))
        for copy in copies:
            copy.url, copy.target_hash, copy.source_ip, copy.job = strip_to_origin(copy.url), b"", "", ""
            copy.save()
        for case in cases:
            search.index_case(case)
    return len(copies)
