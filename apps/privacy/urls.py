from django.urls import path

from apps.core.http.routes import Routes
from apps.privacy.api import site as site_api
from apps.privacy.api import staff as staff_api
from apps.privacy.audit_log import views as audit_log
from apps.privacy.views import site as site_views
from apps.privacy.views import staff as staff_views

routes = Routes(
    site_api=[
        path("redaction-requests", site_api.RedactionRequestList.as_view(), name="redaction_requests"),
        path(
            "redaction-requests/<id:redaction_request_uuid>",
            site_api.RedactionRequestDetail.as_view(),
            name="redaction_request",
        ),
    ],
    staff_api=[
        path("redaction-requests", staff_api.RedactionRequestList.as_view(), name="redaction_requests"),
        path(
            "redaction-requests/<id:redaction_request_uuid>/decision",
            staff_api.RedactionDecision.as_view(),
            name="redaction_request_decision",
        ),
        path("redactions", staff_api.Redactions.as_view(), name="redactions"),
    ],
    site_pages=[
        path("redactions", site_views.RedactionList.as_view(), name="redactions"),
        path("redactions/new", site_views.NewRedaction.as_view(), name="redaction_new"),
        path("settings/data", site_views.Data.as_view(), name="data"),
        path("settings/data/delete", site_views.Deletion.as_view(), name="data_delete"),
        path("settings/audit-log", audit_log.OwnLog.as_view(), name="audit_log"),
    ],
    staff_pages=[
        path("redactions", staff_views.Desk.as_view(), name="redactions"),
        path("redactions/new", staff_views.DirectRedaction.as_view(), name="redaction_new"),
        path("redactions/<id:asked>", staff_views.Review.as_view(), name="redaction"),
        path("audit-log", audit_log.WholeLog.as_view(), name="audit_log"),
    ],
)
