"""The operator's logo, colour, legal links and templates."""

import re
from pathlib import Path

from ada_url import URL

from ucap_portal.environment import optional, setting

LOGO_TYPES = {
    ".svg": "image/svg+xml",
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".webp": "image/webp",
}
# It is held in memory, and every new visitor downloads it.
_MAX_LOGO_BYTES = 1_000_000


def _logo_file(text: str) -> Path:
    path = Path(text).resolve()
    if path.suffix.lower() not in LOGO_TYPES or "://" in text:
        raise ValueError(f"expected the path of an SVG, PNG, JPEG or WebP file, not {text!r}")
    with path.open("rb") as file:
        if not 0 < len(file.read(_MAX_LOGO_BYTES + 1)) <= _MAX_LOGO_BYTES:
            raise ValueError(f"{text} is empty, or is larger than 1 MB")
    return path


def _hex_colour(text: str) -> str:
    """Parse three or six hexadecimal digits. The `#` is optional, as it starts a comment in many files."""
    digits = text.lower().removeprefix("#")
    if not re.fullmatch(r"[0-9a-f]{3}|[0-9a-f]{6}", digits):
        raise ValueError(f"expected a colour like 1a56db or #1a56db, not {text!r}")
    return "#" + (digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def _link(text: str) -> str:
    if not text.lower().startswith(("https://", "http://")):
        raise ValueError(f"expected an address that starts with https://, not {text!r}")
    return URL(text).href


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise ValueError(f"{text!r} is not a folder")
    return Path(text).resolve()


UCAP_LOGO = setting("UCAP_LOGO", optional(_logo_file))
UCAP_ACCENT_COLOR = setting("UCAP_ACCENT_COLOR", optional(_hex_colour))
UCAP_TERMS_URL = setting("UCAP_TERMS_URL", optional(_link))
UCAP_PRIVACY_URL = setting("UCAP_PRIVACY_URL", optional(_link))
UCAP_IMPRINT_URL = setting("UCAP_IMPRINT_URL", optional(_link))
UCAP_TEMPLATE_DIR = setting("UCAP_TEMPLATE_DIR", optional(_folder))
