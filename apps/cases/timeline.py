"""A case's revisions, as its staff page shows them. The caller checks permission."""

from django.db.models import Prefetch, QuerySet, prefetch_related_objects

from apps.accounts.models import User
from apps.cases.models import Activity, Case

# None of these gives their author anything new to read.
_PRIVATE_KINDS = (
    Activity.Kind.NOTE,
    Activity.Kind.ASSIGNED,
    Activity.Kind.MARKED_READ,
    Activity.Kind.RENAMED,
)


def list_steps(case: Case, first: int, last: int) -> list[Activity]:
    """Return the revisions from `first` to `last`. An entry's `case` may be one that was merged into this."""
    revisions = case.activity.filter(revision__range=(first, last)).order_by("revision")
    steps = list(revisions.select_related("staff", "entry", "note", "assignee"))
    entries = [step.entry for step in steps if step.entry]
    for written in (entries, [step.note for step in steps if step.note]):
        # Without `to_attr`, Django builds a queryset for every row, which takes longer than the queries.
        prefetch_related_objects(
            written, Prefetch("attachments", to_attr="files"), Prefetch("mail", to_attr="received_mail")
        )
    others = Case.objects.defer("evidence", "request_uuids").select_related("tenant")
    cases = others.in_bulk({entry.case_id for entry in entries} - {case.pk}) | {case.pk: case}
    for entry in entries:
        entry.case = cases[entry.case_id]
    return steps


def list_unseen_steps(case: Case, user: User, seen: int) -> QuerySet[Activity]:
    """Return the revisions after `seen`, except the user's own private ones."""
    return case.activity.filter(revision__gt=seen).exclude(staff=user, kind__in=_PRIVATE_KINDS)


def skip_own_steps(case: Case, user: User, seen: int) -> int:
    """Return the case's revision if the user has missed nothing since `seen`, or else `seen`."""
    return seen if list_unseen_steps(case, user, seen).exists() else case.revision
