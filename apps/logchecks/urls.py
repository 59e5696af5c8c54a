"""The routes of log checks."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.logchecks.views import public as public_views
from apps.logchecks.views import site as site_views

routes = Routes(
    site_pages=[
        path("log-checks", site_views.LogCheckCreateView.as_view(), name="log_checks"),
        path("log-checks/<id:check_uuid>", site_views.LogCheckDetailView.as_view(), name="log_check"),
    ],
    open_pages=[path("help/logging", public_views.LoggingHelpView.as_view(), name="help_logging")],
)
