"""Routes for redaction, export, deletion and the audit log."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.privacy.api import site as site_api
from apps.privacy.api import staff as staff_api
from apps.privacy.views import audit_log
from apps.privacy.views import site as site_views
from apps.privacy.views import staff as staff_views

routes = Routes(
    site_api=[
        path(
            "redaction-requests", site_api.RedactionRequestListEndpoint.as_view(), name="redaction_requests"
        ),
        path(
            "redaction-requests/<id:redaction_request_uuid>",
            site_api.RedactionRequestDetailEndpoint.as_view(),
            name="redaction_request",
        ),
    ],
    staff_api=[
        path(
            "redaction-requests", staff_api.RedactionRequestListEndpoint.as_view(), name="redaction_requests"
        ),
        path(
            "redaction-requests/<id:redaction_request_uuid>/decision",
            staff_api.RedactionDecisionEndpoint.as_view(),
            name="redaction_request_decision",
        ),
        path("redactions", staff_api.RedactionListEndpoint.as_view(), name="redactions"),
    ],
    site_pages=[
        path("redactions", site_views.RedactionListView.as_view(), name="redactions"),
        path("redactions/new", site_views.NewRedactionView.as_view(), name="redaction_new"),
        path("settings/data", site_views.ExportView.as_view(), name="data"),
        path("settings/data/delete", site_views.DeleteOrganisationView.as_view(), name="data_delete"),
        path("settings/audit-log", audit_log.OrganisationAuditLogView.as_view(), name="audit_log"),
    ],
    staff_pages=[
        path("redactions", staff_views.RedactionListView.as_view(), name="redactions"),
        path("redactions/new", staff_views.DirectRedactionView.as_view(), name="redaction_new"),
        path("redactions/<id:asked>", staff_views.RedactionReviewView.as_view(), name="redaction"),
        path("audit-log", audit_log.StaffAuditLogView.as_view(), name="audit_log"),
    ],
)
