from django.urls import path

from apps.core.routes import Routes
from apps.logchecks import views

routes = Routes(
    site_pages=[
        path("log-checks", views.NewCheck.as_view()),
        path("log-checks/<id:check_uuid>", views.CheckPage.as_view()),
    ],
    open_pages=[path("help/logging", views.LoggingHelp.as_view())],
)
