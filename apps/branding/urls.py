"""Routes of the logo and the accent's stylesheet."""

from django.urls import path

from apps.branding import assets
from apps.branding.views import AssetView
from apps.core.http.routes import Routes

routes = Routes(
    open_pages=[
        path("branding/logo", AssetView.as_view(), {"get_asset": assets.get_logo}, name="logo"),
        path("branding/accent.css", AssetView.as_view(), {"get_asset": assets.get_stylesheet}, name="accent"),
    ]
)
