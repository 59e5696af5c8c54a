from django.urls import path

from apps.core.routes import Routes
from apps.privacy import api, staff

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
)
