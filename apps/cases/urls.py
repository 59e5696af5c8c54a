from django.urls import path

from apps.cases import api, staff
from apps.core.routes import Routes

routes = Routes(
    site_api=[
        path("abuse-reports", api.ReportList.as_view()),
        path("abuse-reports/<id:report_uuid>", api.ReportDetail.as_view()),
        path("abuse-reports/<id:report_uuid>/history", api.History.as_view()),
        path("abuse-reports/<id:report_uuid>/messages", api.Messages.as_view()),
    ],
    staff_api=[
        path("cases", staff.CaseList.as_view()),
        path("cases/<id:report_uuid>", staff.CaseDetail.as_view()),
        path("cases/<id:report_uuid>/status", staff.StatusChange.as_view()),
        path("cases/<id:report_uuid>/notes", staff.Notes.as_view()),
    ],
)
