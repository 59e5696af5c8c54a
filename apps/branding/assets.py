"""The logo and the accent's stylesheet, each built once for a process."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from django.conf import settings

from apps.branding import colours


class Asset(NamedTuple):
    content: bytes
    content_type: str
    # It is part of the URL, so that a browser never keeps an earlier one.
    version: str


def get_logo() -> Asset | None:
    return _read_logo(settings.UCAP_LOGO) if settings.UCAP_LOGO else None


def get_stylesheet() -> Asset | None:
    return _build_stylesheet(settings.UCAP_ACCENT_COLOR) if settings.UCAP_ACCENT_COLOR else None


@cache
def _read_logo(path: Path) -> Asset:
    return _build_asset(path.read_bytes(), settings.LOGO_TYPES[path.suffix.lower()])


@cache
def _build_stylesheet(accent: str) -> Asset:
    return _build_asset(colours.build_stylesheet(accent).encode(), "text/css")


def _build_asset(content: bytes, content_type: str) -> Asset:
    return Asset(content, content_type, hashlib.sha256(content).hexdigest()[:12])
