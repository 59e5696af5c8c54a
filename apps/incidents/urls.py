"""Routes of the staff pages for incidents."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.incidents.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("incidents", staff_views.IncidentListView.as_view(), name="incidents"),
        path("incidents/new", staff_views.NewIncidentView.as_view(), name="incident_new"),
        path("incidents/attach", staff_views.AttachCasesView.as_view(), name="incident_attach"),
        path("incidents/<id:incident>", staff_views.IncidentDetailView.as_view(), name="incident"),
        path("incidents/<id:incident>/edit", staff_views.EditIncidentView.as_view(), name="incident_edit"),
        path("incidents/<id:incident>/reply", staff_views.ReplyToAllView.as_view(), name="incident_reply"),
        path("incidents/<id:incident>/notice", staff_views.PostNoticeView.as_view(), name="incident_notice"),
    ]
)
