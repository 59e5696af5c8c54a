from django.urls import path

from apps.cases.api import site as site_api
from apps.cases.api import staff as staff_api
from apps.cases.views import site as site_views
from apps.cases.views.staff import bulk, case, configuration, queue
from apps.core.http.routes import Routes

routes = Routes(
    site_api=[
        path("abuse-reports", site_api.ReportList.as_view()),
        path("abuse-reports/<id:report_uuid>", site_api.ReportDetail.as_view()),
        path("abuse-reports/<id:report_uuid>/history", site_api.History.as_view()),
        path("abuse-reports/<id:report_uuid>/messages", site_api.Messages.as_view()),
        path("abuse-reports/<id:report_uuid>/requests", site_api.Requests.as_view()),
        path("abuse-reports/<id:report_uuid>/appeal", site_api.Appeal.as_view()),
    ],
    staff_api=[
        path("cases", staff_api.CaseList.as_view()),
        path("cases/next", staff_api.TakeNext.as_view()),
        path("cases/bulk", staff_api.Bulk.as_view()),
        path("cases/<id:report_uuid>", staff_api.CaseDetail.as_view()),
        path("cases/<id:report_uuid>/status", staff_api.StatusChange.as_view()),
        path("cases/<id:report_uuid>/replies", staff_api.Replies.as_view()),
        path("cases/<id:report_uuid>/notes", staff_api.Notes.as_view()),
        path("cases/<id:report_uuid>/assignee", staff_api.Assignee.as_view()),
        path("cases/<id:report_uuid>/read", staff_api.MarkRead.as_view()),
        path("canned-replies", staff_api.CannedReplies.as_view()),
    ],
    site_pages=[
        path("cases", site_views.CaseList.as_view()),
        path("cases/new", site_views.NewCase.as_view()),
        path("cases/<id:case>", site_views.CaseDetail.as_view()),
        path("cases/<id:case>/requests", site_views.AddRequests.as_view()),
        path("cases/<id:case>/appeal", site_views.Appeal.as_view()),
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
        path("complaint", site_views.Complaint.as_view()),
        path("complaint/sent", site_views.ComplaintSent.as_view()),
    ],
)
