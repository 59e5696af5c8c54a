from apps.cases.actions.attachments import save_attachments
from apps.cases.attachments import NewFile
from apps.cases.models import Case

ROUTES = {
    "GET /ucap/v1/abuse-reports/{report_uuid}/attachments/{attachment_uuid}": ("site", "reports:read", 404),
    "GET /staff/api/attachments/{attachment_uuid}": ("auditor",),
}


def attach_file(report_uuid):
    """Add a file to a case's first entry, and return its id."""
    case = Case.objects.get(pk=report_uuid)
    save_attachments(case, [NewFile("access.log", b"GET /")], case.history.earliest("created_at"))
    return str(case.attachments.get(note=None).uuid)


def prepare(request, ids, bodies):
    ids["attachment_uuid"] = attach_file(ids["report_uuid"])
