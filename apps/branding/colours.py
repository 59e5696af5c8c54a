"""Derives the stylesheet's colours from an accent, changing its lightness until text is readable."""

import colorsys

# Limits of WCAG's relative luminance. They give a contrast above 4.5 to 1 on each of site.css's backgrounds.
MAX_IN_LIGHT = 0.125
MIN_IN_DARK = 0.35
MAX_BEHIND_HEADER, MAX_BEHIND_DARK_HEADER = 0.04, 0.015
_LIGHTNESS_STEP = 0.002

Colour = tuple[int, int, int]


def build_stylesheet(accent: str) -> str:
    """Return the CSS that replaces the portal's own accent with this one, which is like `#1a56db`."""
    red, green, blue = bytes.fromhex(accent[1:])
    colour = (red, green, blue)
    light = _build_rule(_adjust(colour, 0, MAX_IN_LIGHT), _adjust(colour, 0, MAX_BEHIND_HEADER))
    dark = _build_rule(_adjust(colour, MIN_IN_DARK, 1), _adjust(colour, 0, MAX_BEHIND_DARK_HEADER))
    return f"{light}\n@media (prefers-color-scheme: dark) {{ {dark} }}\n"


def _build_rule(action: str, header: str) -> str:
    return f":root {{ --action: {action}; --link: {action}; --masthead: {header}; }}"


def _adjust(colour: Colour, lowest: float, highest: float) -> str:
    """Return the nearest colour with the same hue whose luminance is within the limits."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*(part / 255 for part in colour))
    step = _LIGHTNESS_STEP if _luminance(colour) < lowest else -_LIGHTNESS_STEP
    while not lowest <= _luminance(colour) <= highest:
        lightness += step
        red, green, blue = (round(part * 255) for part in colorsys.hls_to_rgb(hue, lightness, saturation))
        colour = (red, green, blue)
    return f"#{bytes(colour).hex()}"


def _luminance(colour: Colour) -> float:
    parts = (part / 255 for part in colour)
    red, green, blue = (
        part / 12.92 if part <= 0.04045 else ((part + 0.055) / 1.055) ** 2.4 for part in parts
    )
    return float(0.2126 * red + 0.7152 * green + 0.0722 * blue)
