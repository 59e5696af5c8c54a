from apps.cases.models import Case

REPORT, CASE = "/ucap/v1/abuse-reports/{report_uuid}", "/staff/api/cases/{report_uuid}"
ROUTES = {
    f"POST {REPORT}/requests": ("site", "reports:write", 404),
    f"POST {REPORT}/appeal": ("site", "reports:write", 404),
    "POST /staff/api/cases/next": ("triager",),
    "POST /staff/api/cases/bulk": ("triager",),
    f"POST {CASE}/replies": ("triager",),
    f"POST {CASE}/assignee": ("triager",),
    f"POST {CASE}/read": ("triager",),
    f"POST {CASE}/subject": ("triager",),
    f"POST {CASE}/category": ("triager",),
    f"POST {CASE}/merge": ("triager",),
    "GET /staff/api/canned-replies": ("auditor",),
}


def prepare(request, ids, bodies):
    # Closed, so that it can be appealed, and without its request, so that it can be added.
    Case.objects.filter(pk=ids["report_uuid"]).update(status="resolved", request_uuids=[])
    bodies |= {
        "status": {"status": "investigating"},
        "requests": {"request_uuids": [ids["request_uuid"]]},
        "appeal": {"message": "Look again."},
        "replies": {"message": "Looking."},
        "subject": {"subject": "Too fast"},
        "category": {"type": "excessive_rate"},
        "merge": {"into": None},
        "assignee": {"assignee": None},
        "bulk": {"step": "reply", "cases": [{"report_uuid": ids["report_uuid"]}], "message": "Looking."},
    }
