"""Routes for reports, the queue and the complaint form."""

from django.urls import path

from apps.cases.api import site as site_api
from apps.cases.api import staff as staff_api
from apps.cases.views import attachments
from apps.cases.views import public as public_views
from apps.cases.views import site as site_views
from apps.cases.views.staff import bulk, case, configuration, dashboard, on_behalf, queue
from apps.core.http.routes import Routes

routes = Routes(
    site_api=[
        path("abuse-reports", site_api.ReportListEndpoint.as_view(), name="abuse_reports"),
        path("abuse-reports/<id:report_uuid>", site_api.ReportDetailEndpoint.as_view(), name="abuse_report"),
        path(
            "abuse-reports/<id:report_uuid>/history",
            site_api.ReportHistoryEndpoint.as_view(),
            name="abuse_report_history",
        ),
        path(
            "abuse-reports/<id:report_uuid>/attachments/<id:attachment_uuid>",
            site_api.ReportAttachmentEndpoint.as_view(),
            name="abuse_report_attachment",
        ),
        path(
            "abuse-reports/<id:report_uuid>/messages",
            site_api.ReportMessagesEndpoint.as_view(),
            name="abuse_report_messages",
        ),
        path(
            "abuse-reports/<id:report_uuid>/requests",
            site_api.ReportRequestsEndpoint.as_view(),
            name="abuse_report_requests",
        ),
        path(
            "abuse-reports/<id:report_uuid>/appeal",
            site_api.ReportAppealEndpoint.as_view(),
            name="abuse_report_appeal",
        ),
    ],
    staff_api=[
        path("cases", staff_api.CaseListEndpoint.as_view(), name="cases"),
        path("cases/next", staff_api.TakeNextCaseEndpoint.as_view(), name="case_next"),
        path("cases/bulk", staff_api.BulkStepEndpoint.as_view(), name="case_bulk"),
        path("cases/<id:report_uuid>", staff_api.CaseDetailEndpoint.as_view(), name="case"),
        path("cases/<id:report_uuid>/status", staff_api.CaseStatusEndpoint.as_view(), name="case_status"),
        path("cases/<id:report_uuid>/replies", staff_api.CaseRepliesEndpoint.as_view(), name="case_replies"),
        path("cases/<id:report_uuid>/notes", staff_api.CaseNotesEndpoint.as_view(), name="case_notes"),
        path(
            "cases/<id:report_uuid>/assignee", staff_api.CaseAssigneeEndpoint.as_view(), name="case_assignee"
        ),
        path("cases/<id:report_uuid>/read", staff_api.MarkReadEndpoint.as_view(), name="case_read"),
        path("cases/<id:report_uuid>/subject", staff_api.CaseSubjectEndpoint.as_view(), name="case_subject"),
        path(
            "cases/<id:report_uuid>/category", staff_api.CaseCategoryEndpoint.as_view(), name="case_category"
        ),
        path("cases/<id:report_uuid>/merge", staff_api.CaseMergeEndpoint.as_view(), name="case_merge"),
        path(
            "attachments/<id:attachment_uuid>", staff_api.CaseAttachmentEndpoint.as_view(), name="attachment"
        ),
        path("canned-replies", staff_api.CannedReplyListEndpoint.as_view(), name="canned_replies"),
    ],
    site_pages=[
        path("cases", site_views.CaseListView.as_view(), name="cases"),
        path("cases/new", site_views.NewCaseView.as_view(), name="case_new"),
        path("cases/<id:case>", site_views.CaseDetailView.as_view(), name="case"),
        path("cases/<id:case>/requests", site_views.AddRequestsView.as_view(), name="case_requests"),
        path("cases/<id:case>/appeal", site_views.AppealView.as_view(), name="case_appeal"),
        path("cases/<id:case>/files/<id:file>", attachments.SiteDownloadView.as_view(), name="case_file"),
    ],
    staff_pages=[
        path("", queue.QueueView.as_view(), name="queue"),
        path("cases/bulk", bulk.BulkStepView.as_view(), name="case_bulk"),
        path("cases/<id:case>", case.CaseDetailView.as_view(), name="case"),
        path("cases/new", on_behalf.OpenCaseView.as_view(), name="case_new"),
        path("cases/files/<id:file>", attachments.StaffDownloadView.as_view(), name="case_file"),
        path(
            "cases/files/<id:file>/delete",
            attachments.DeleteAttachmentView.as_view(),
            name="case_file_delete",
        ),
        path("cases/canned-replies", configuration.CannedReplyListView.as_view(), name="canned_replies"),
        path(
            "cases/canned-replies/new", configuration.EditCannedReplyView.as_view(), name="canned_reply_new"
        ),
        path(
            "cases/canned-replies/<id:canned>",
            configuration.EditCannedReplyView.as_view(),
            name="canned_reply",
        ),
        path("dashboard", dashboard.DashboardView.as_view(), name="dashboard"),
        path("dashboard/service-levels", configuration.ServiceLevelsView.as_view(), name="service_levels"),
    ],
    open_pages=[
        path("complaint", public_views.ComplaintView.as_view(), name="complaint"),
        path("complaint/sent", public_views.ComplaintSentView.as_view(), name="complaint_sent"),
        path("complaint/case/<slug:token>", public_views.ComplaintCaseView.as_view(), name="complaint_case"),
        path(
            "complaint/case/<slug:token>/files/<id:file>",
            attachments.ComplainantDownloadView.as_view(),
            name="complaint_file",
        ),
    ],
)
