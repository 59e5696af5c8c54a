from django.urls import path

from apps.core.routes import Routes
from apps.public import api, views

routes = Routes(
    open_pages=[
        path("", views.home),
        path("bot", views.bot),
        path("openapi.json", api.OpenAPI.as_view()),
        path(".well-known/ucap", api.Metadata.as_view()),
        path(".well-known/http-message-signatures-directory", api.Directory.as_view()),
    ],
)
