from django.urls import path

from apps.core.http.routes import Routes
from apps.public import api, views

routes = Routes(
    open_pages=[
        path("", views.Home.as_view()),
        path("bot", views.Bot.as_view()),
        path("status", views.Status.as_view()),
        path("docs", views.Docs.as_view()),
        path("docs/<slug:topic>", views.Docs.as_view()),
        path("openapi.json", api.OpenAPI.as_view()),
        path(".well-known/ucap", api.Metadata.as_view()),
        path(".well-known/http-message-signatures-directory", api.Directory.as_view()),
    ],
)
