from django.urls import path

from apps.core.http.routes import Routes
from apps.logchecks.views import site as site_views

routes = Routes(
    site_pages=[
        path("log-checks", site_views.NewCheck.as_view(), name="log_checks"),
        path("log-checks/<id:check_uuid>", site_views.CheckPage.as_view(), name="log_check"),
    ],
    open_pages=[path("help/logging", site_views.LoggingHelp.as_view(), name="help_logging")],
)
