from django.urls import path

from apps.cases.api import site as site_api
from apps.cases.api import staff as staff_api
from apps.cases.views import site as site_views
from apps.cases.views.staff import bulk, case, configuration, queue
from apps.core.http.routes import Routes

routes = Routes(
    site_api=[
        path("abuse-reports", site_api.ReportList.as_view(), name="abuse_reports"),
        path("abuse-reports/<id:report_uuid>", site_api.ReportDetail.as_view(), name="abuse_report"),
        path(
            "abuse-reports/<id:report_uuid>/history", site_api.History.as_view(), name="abuse_report_history"
        ),
        path(
            "abuse-reports/<id:report_uuid>/messages",
            site_api.Messages.as_view(),
            name="abuse_report_messages",
        ),
        path(
            "abuse-reports/<id:report_uuid>/requests",
            site_api.Requests.as_view(),
            name="abuse_report_requests",
        ),
        path("abuse-reports/<id:report_uuid>/appeal", site_api.Appeal.as_view(), name="abuse_report_appeal"),
    ],
    staff_api=[
        path("cases", staff_api.CaseList.as_view(), name="cases"),
        path("cases/next", staff_api.TakeNext.as_view(), name="case_next"),
        path("cases/bulk", staff_api.Bulk.as_view(), name="case_bulk"),
        path("cases/<id:report_uuid>", staff_api.CaseDetail.as_view(), name="case"),
        path("cases/<id:report_uuid>/status", staff_api.StatusChange.as_view(), name="case_status"),
        path("cases/<id:report_uuid>/replies", staff_api.Replies.as_view(), name="case_replies"),
        path("cases/<id:report_uuid>/notes", staff_api.Notes.as_view(), name="case_notes"),
        path("cases/<id:report_uuid>/assignee", staff_api.Assignee.as_view(), name="case_assignee"),
        path("cases/<id:report_uuid>/read", staff_api.MarkRead.as_view(), name="case_read"),
        path("canned-replies", staff_api.CannedReplies.as_view(), name="canned_replies"),
    ],
    site_pages=[
        path("cases", site_views.CaseList.as_view(), name="cases"),
        path("cases/new", site_views.NewCase.as_view(), name="case_new"),
        path("cases/<id:case>", site_views.CaseDetail.as_view(), name="case"),
        path("cases/<id:case>/requests", site_views.AddRequests.as_view(), name="case_requests"),
        path("cases/<id:case>/appeal", site_views.Appeal.as_view(), name="case_appeal"),
    ],
    staff_pages=[
        path("", queue.Queue.as_view(), name="queue"),
        path("cases/bulk", bulk.Bulk.as_view(), name="case_bulk"),
        path("cases/<id:case>", case.CaseDetail.as_view(), name="case"),
        path("cases/canned-replies", configuration.CannedReplyList.as_view(), name="canned_replies"),
        path("cases/canned-replies/new", configuration.EditCannedReply.as_view(), name="canned_reply_new"),
        path(
            "cases/canned-replies/<id:canned>", configuration.EditCannedReply.as_view(), name="canned_reply"
        ),
        path("dashboard", configuration.Dashboard.as_view(), name="dashboard"),
        path("dashboard/service-levels", configuration.ServiceLevels.as_view(), name="service_levels"),
    ],
    open_pages=[
        path("complaint", site_views.Complaint.as_view(), name="complaint"),
        path("complaint/sent", site_views.ComplaintSent.as_view(), name="complaint_sent"),
    ],
)
