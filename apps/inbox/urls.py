"""Routes for received mail."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.inbox.views import staff as staff_views

routes = Routes(
    staff_pages=[
        path("inbox", staff_views.MailListView.as_view(), name="inbox"),
        path("inbox/<id:mail>", staff_views.MailDetailView.as_view(), name="inbox_mail"),
        path("inbox/<id:mail>/original", staff_views.OriginalView.as_view(), name="inbox_original"),
    ]
)
