"""Filters and tags that every template has."""

from datetime import datetime
from http import HTTPStatus
from typing import Any

from django import template
from django.urls import Resolver404, resolve, reverse
from django.utils.html import format_html, format_html_join

from apps.core.http.urls import absolute_url
from apps.core.pages.time_zones import format_time

register = template.Library()
register.simple_tag(absolute_url)

# The statuses that get each colour class.
_TONES = {
    "good": "active ok valid verified resolved granted delivered live recognised",
    "wait": "pending revoking failing disputed open with_staff triaging investigating retrying",
    "bad": "suspended rejected refused failed overdue mismatch",
    "info": "received withheld",
}
_TONE_OF = {word: tone for tone, words in _TONES.items() for word in words.split()}


@register.filter
def words(code: str) -> str:
    """Turn a code such as "with_staff" into "With staff"."""
    return str(code).replace("_", " ").replace("-", " ").capitalize()


@register.filter
def http_status(code: int | None) -> str:
    """Describe a website's answer, such as "Not found (404)"."""
    if not code:
        return ""
    try:
        name = "Served" if code == HTTPStatus.OK else HTTPStatus(code).phrase.capitalize()
    except ValueError:
        name = "Unusual answer"
    return f"{name} ({code})"


@register.filter
def route_name(url: str) -> str:
    """Return the name of the route that a local URL leads to, with its namespace, or "" if there is none."""
    try:
        return resolve(url.partition("?")[0]).view_name
    except Resolver404:
        return ""


@register.filter
def with_code(text: str) -> str:
    """Escape text, and wrap what is between backticks in `<code>`."""
    pieces = (
        format_html("<code>{}</code>", piece) if index % 2 else piece
        for index, piece in enumerate(text.split("`"))
    )
    return format_html_join("", "{}", ((piece,) for piece in pieces))


@register.filter
def seconds(count: float) -> str:
    """Format a number of seconds in the largest unit that gives a whole number."""
    units = ((86400, "day"), (3600, "hour"), (60, "minute"))
    size, unit = next((each for each in units if count and count % each[0] == 0), (1, "second"))
    return f"{count / size:g} {unit}{'' if count == size else 's'}"


@register.filter
def hours(count: int) -> str:
    """Format a number of hours, as days if that gives a whole number."""
    return seconds(count * 3600)


@register.simple_tag
def tag(status: str, label: str = "", tone: str = "") -> str:
    """Render a status as a coloured label. `label` and `tone` override its text and colour."""
    return format_html(
        '<span class="tag {}">{}</span>', tone or _TONE_OF.get(status, "plain"), label or words(status)
    )


@register.filter
def local_time(at: datetime | None, precision: str = "minutes") -> str:
    """Render a time in the reader's zone, as a `<time>`. `precision` is the `timespec` of `isoformat`."""
    if not at:
        return ""
    return format_html('<time datetime="{}">{}</time>', at.isoformat(), format_time(at, precision))


@register.filter
def plain_time(at: datetime | None) -> str:
    """Format a time in the reader's zone as plain text, for mail."""
    return format_time(at) if at else ""


@register.inclusion_tag("parts/copy.html")
def copyable(value: str, name: str) -> dict[str, str]:
    """Render a value with a Copy button. `name` tells a screen reader what it is."""
    return {"value": value, "name": name}


@register.inclusion_tag("parts/nav_link.html", takes_context=True)
def nav_link(
    context: template.Context,
    label: str,
    route: str,
    *args: object,
    exact: bool = False,
    also: str = "",
    waiting: int = 0,
) -> dict[str, Any]:
    """Render a navigation link to a named route.

    It is marked as current on its own page and, unless `exact`, on pages beneath its path. It is also
    current on routes whose names begin with one of the words in `also`. `waiting` is shown as a count.
    """
    href = reverse(route, args=args)
    match = getattr(context.get("request"), "resolver_match", None)
    is_current = match is not None and (
        (path := context["request"].path) == href
        or (not exact and path.startswith(f"{href}/"))
        or match.url_name.startswith(tuple(also.split()))
    )
    return {"label": label, "href": href, "current": is_current, "waiting": waiting}
