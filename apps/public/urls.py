from django.urls import path

from apps.core.http.routes import Routes
from apps.public import api, views

routes = Routes(
    open_pages=[
        path("", views.Home.as_view(), name="home"),
        path("bot", views.Bot.as_view(), name="bot"),
        path("status", views.Status.as_view(), name="status"),
        path("docs", views.Docs.as_view(), name="docs"),
        path("docs/<slug:topic>", views.Docs.as_view(), name="docs_topic"),
        path("openapi.json", api.OpenAPI.as_view(), name="openapi"),
        path(".well-known/ucap", api.Metadata.as_view(), name="metadata"),
        path(".well-known/http-message-signatures-directory", api.Directory.as_view(), name="key_directory"),
    ],
)
