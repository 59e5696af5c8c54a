"""Tags for the operator's logo, accent and legal links."""

from django import template
from django.conf import settings
from django.forms import BoundField
from django.urls import reverse

from apps.branding import assets

register = template.Library()


@register.simple_tag
def logo_url() -> str:
    """Return the URL of the operator's logo, or "" if there is none."""
    return _get_url("logo", assets.get_logo())


@register.simple_tag
def accent_url() -> str:
    """Return the URL of the accent's stylesheet, or "" if there is none."""
    return _get_url("accent", assets.get_stylesheet())


@register.simple_tag
def legal_links() -> list[tuple[str, str]]:
    """Return the label and URL of each legal page that the operator has."""
    links = {
        "Terms": settings.UCAP_TERMS_URL,
        "Privacy": settings.UCAP_PRIVACY_URL,
        "Imprint": settings.UCAP_IMPRINT_URL,
    }
    return [(label, url) for label, url in links.items() if url]


@register.filter
def takes_email_address(field: BoundField) -> bool:
    return field.widget_type == "email" or field.field.widget.attrs.get("inputmode") == "email"


def _get_url(route: str, asset: assets.Asset | None) -> str:
    return f"{reverse(route)}?v={asset.version}" if asset else ""
