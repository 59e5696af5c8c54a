from django.urls import path

from apps.core.http.routes import Routes
from apps.incidents.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("incidents", staff_views.IncidentList.as_view()),
        path("incidents/new", staff_views.NewIncident.as_view()),
        path("incidents/attach", staff_views.Attach.as_view()),
        path("incidents/<id:incident>", staff_views.IncidentDetail.as_view()),
        path("incidents/<id:incident>/edit", staff_views.EditIncident.as_view()),
        path("incidents/<id:incident>/reply", staff_views.ReplyToAll.as_view()),
        path("incidents/<id:incident>/notice", staff_views.PostNotice.as_view()),
    ]
)
