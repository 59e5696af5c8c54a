"""The routes of the public pages and documents."""

from django.urls import path

from apps.core.http.routes import Routes
from apps.public import api, views

routes = Routes(
    open_pages=[
        path("", views.HomeView.as_view(), name="home"),
        path("bot", views.BotView.as_view(), name="bot"),
        path("bot/addresses.json", api.AddressesEndpoint.as_view(), name="addresses"),
        path(
            "bot/<slug:class_name>/addresses.json",
            api.ClassAddressesEndpoint.as_view(),
            name="class_addresses",
        ),
        path("bot/<slug:class_name>/card.json", api.AgentCardEndpoint.as_view(), name="agent_card"),
        path("status", views.StatusView.as_view(), name="status"),
        path("docs", views.DocsView.as_view(), name="docs"),
        path("docs/<slug:topic>", views.DocsView.as_view(), name="docs_topic"),
        path("openapi.json", api.OpenAPIEndpoint.as_view(), name="openapi"),
        path(".well-known/ucap", api.MetadataEndpoint.as_view(), name="metadata"),
        path(
            ".well-known/http-message-signatures-directory",
            api.KeyDirectoryEndpoint.as_view(),
            name="key_directory",
        ),
    ],
)
