from django.urls import path

from apps.core.http.routes import Routes
from apps.incidents.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("incidents", staff_views.IncidentList.as_view(), name="incidents"),
        path("incidents/new", staff_views.NewIncident.as_view(), name="incident_new"),
        path("incidents/attach", staff_views.Attach.as_view(), name="incident_attach"),
        path("incidents/<id:incident>", staff_views.IncidentDetail.as_view(), name="incident"),
        path("incidents/<id:incident>/edit", staff_views.EditIncident.as_view(), name="incident_edit"),
        path("incidents/<id:incident>/reply", staff_views.ReplyToAll.as_view(), name="incident_reply"),
        path("incidents/<id:incident>/notice", staff_views.PostNotice.as_view(), name="incident_notice"),
    ]
)
