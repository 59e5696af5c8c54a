from django.urls import path

from apps.core.routes import Routes
from apps.privacy import api, staff, staff_views, views
from apps.privacy.audit_log import views as audit_log

routes = Routes(
    site_api=[
        path("redaction-requests", api.RedactionRequestList.as_view()),
        path("redaction-requests/<id:redaction_request_uuid>", api.RedactionRequestDetail.as_view()),
    ],
    staff_api=[
        path("redaction-requests", staff.RedactionRequestList.as_view()),
        path("redaction-requests/<id:redaction_request_uuid>/decision", staff.RedactionDecision.as_view()),
        path("redactions", staff.Redactions.as_view()),
    ],
    site_pages=[
        path("redactions", views.RedactionList.as_view()),
        path("redactions/new", views.NewRedaction.as_view()),
        path("settings/data", views.Data.as_view()),
        path("settings/data/delete", views.Deletion.as_view()),
        path("settings/audit-log", audit_log.OwnLog.as_view()),
    ],
    staff_pages=[
        path("redactions", staff_views.Desk.as_view()),
        path("redactions/new", staff_views.DirectRedaction.as_view()),
        path("redactions/<id:asked>", staff_views.Review.as_view()),
        path("audit-log", audit_log.WholeLog.as_view()),
    ],
)
