from django.urls import path

from apps.cases import api, views
from apps.cases.staff import endpoints
from apps.cases.staff_views import bulk, case, configuration, queue
from apps.core.routes import Routes

routes = Routes(
    site_api=[
        path("abuse-reports", api.ReportList.as_view()),
        path("abuse-reports/<id:report_uuid>", api.ReportDetail.as_view()),
        path("abuse-reports/<id:report_uuid>/history", api.History.as_view()),
        path("abuse-reports/<id:report_uuid>/messages", api.Messages.as_view()),
        path("abuse-reports/<id:report_uuid>/requests", api.Requests.as_view()),
        path("abuse-reports/<id:report_uuid>/appeal", api.Appeal.as_view()),
    ],
    staff_api=[
        path("cases", endpoints.CaseList.as_view()),
        path("cases/next", endpoints.TakeNext.as_view()),
        path("cases/bulk", endpoints.Bulk.as_view()),
        path("cases/<id:report_uuid>", endpoints.CaseDetail.as_view()),
        path("cases/<id:report_uuid>/status", endpoints.StatusChange.as_view()),
        path("cases/<id:report_uuid>/replies", endpoints.Replies.as_view()),
        path("cases/<id:report_uuid>/notes", endpoints.Notes.as_view()),
        path("cases/<id:report_uuid>/assignee", endpoints.Assignee.as_view()),
        path("cases/<id:report_uuid>/read", endpoints.MarkRead.as_view()),
        path("canned-replies", endpoints.CannedReplies.as_view()),
    ],
    site_pages=[
        path("cases", views.CaseList.as_view()),
        path("cases/new", views.NewCase.as_view()),
        path("cases/<id:case>", views.CaseDetail.as_view()),
        path("cases/<id:case>/requests", views.AddRequests.as_view()),
        path("cases/<id:case>/appeal", views.Appeal.as_view()),
    ],
    staff_pages=[
        path("", queue.Queue.as_view()),
        path("cases/bulk", bulk.Bulk.as_view()),
        path("cases/<id:case>", case.CaseDetail.as_view()),
        path("cases/canned-replies", configuration.CannedReplyList.as_view()),
        path("cases/canned-replies/new", configuration.EditCannedReply.as_view()),
        path("cases/canned-replies/<id:canned>", configuration.EditCannedReply.as_view()),
        path("dashboard", configuration.Dashboard.as_view()),
        path("dashboard/service-levels", configuration.ServiceLevels.as_view()),
    ],
    open_pages=[
        path("complaint", views.Complaint.as_view()),
        path("complaint/sent", views.ComplaintSent.as_view()),
    ],
)
