"""Serves the logo and the accent's stylesheet."""

from collections.abc import Callable

from django.http import Http404, HttpRequest, HttpResponse
from django.views import View

from apps.branding.assets import Asset

# An SVG file can hold scripts, which would run if it were opened by itself. Its own styles are harmless.
CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


class AssetView(View):
    """Like a static file, it needs no session and has no rate limit."""

    def get(self, request: HttpRequest, get_asset: Callable[[], Asset | None]) -> HttpResponse:
        asset = get_asset()
        if asset is None:
            raise Http404
        # During a rollout, this node may not have the version that the page asked for.
        is_current = request.GET.get("v") == asset.version
        headers = {
            "Cache-Control": "public, max-age=31536000, immutable" if is_current else "no-cache",
            "Content-Security-Policy": CONTENT_SECURITY_POLICY,
        }
        return HttpResponse(asset.content, content_type=asset.content_type, headers=headers)
