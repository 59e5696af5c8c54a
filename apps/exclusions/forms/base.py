"""The scope form and fields that exclusions and blocks share."""

import re
from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import ApiField, Form
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.api.serializers import PatternField
from apps.exclusions.models import JOB, MAX_REQUESTS_PER_MINUTE, PAUSE
from apps.records.targets import escape_wildcards
from apps.tenants import sites
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.patterns import has_wildcards, normalise_pattern
from ucap.scopes import Scope, ScopeType
from ucap.urls import MAX_URL_LENGTH, InvalidURL, Target, normalise_path

ADDRESS_INPUT_ATTRS = {"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}
# Such a query says where a link was found, not which page it is.
_ONLY_TRACKING = re.compile(r"(?:(?:utm\w*|fbclid|gclid|msclkid)=[^&]*(?:&|$))+")
_SECOND_PATH = re.compile(r"\s(?:[/*]|https?://)")


def parse_host_or_url(text: str, *, allow_wildcard: bool = False) -> sites.SiteAddress:
    """Parse a typed address, or raise InvalidURL. A path alone is refused."""
    address = sites.parse_address(text, allow_wildcard=allow_wildcard)
    if address.looks_like_path:
        raise InvalidURL("This is only a path.")
    return address


def get_initial_scope(url: str) -> dict[str, str]:
    """Return the scope form's initial values for a URL or a `*.domain` that another page linked with."""
    try:
        address = parse_host_or_url(url, allow_wildcard=True)
    except InvalidURL:
        return {}
    target = address.target
    path = escape_wildcards(target.path)
    initial = {"site": target.origin, "path": path}
    if "?" in target.request_target:
        initial["url_with_query"] = target.url
    if path:
        initial["scope"] = ScopeType.PATH_PREFIX
    elif "url_with_query" not in initial:
        initial["scope"] = ScopeType.DOMAIN if address.is_whole_domain else ScopeType.ORIGIN
    return initial


def parse_uuid(text: str) -> UUID | None:
    """Return the UUID in the text, or None if it is not one."""
    with suppress(ValueError):
        return UUID(text.strip())
    return None


class AddressField(forms.CharField):
    widget = forms.TextInput(ADDRESS_INPUT_ATTRS)
    default_error_messages = {"invalid": "Enter an address, like https://example.org/page"}

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_URL_LENGTH, **options)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        try:
            return self.read(text) if text else None
        except InvalidURL:
            raise forms.ValidationError(self.error_messages["invalid"]) from None

    def read(self, text: str) -> Any:
        return parse_host_or_url(text).target


class RateField(forms.IntegerField):
    widget = forms.TextInput({"inputmode": "numeric", "size": 6})

    def __init__(self, **options: Any) -> None:
        advice = f"Enter a whole number from 1 to {MAX_REQUESTS_PER_MINUTE:,}"
        super().__init__(
            label="Most requests a minute",
            help_text="6 is one request every 10 seconds, and 60 is one a second.",
            min_value=1,
            max_value=MAX_REQUESTS_PER_MINUTE,
            error_messages=dict.fromkeys(["required", "invalid", "min_value", "max_value"], advice),
            **options,
        )

    def to_python(self, value: Any) -> int | None:
        return super().to_python(value and re.sub(r"(?<=\d)[, ](?=\d{3}\b)", "", value.strip()))


class ScopeForm(Form):
    """Asks what to stop or, with `is_limit`, to slow down.

    Cleaning puts the `Scope` in `cleaned_data["covers"]`. A path with `*`, `$` or a query makes a pattern.
    """

    # The actions refuse a duplicate.
    may_repeat = True
    # Whether the path came from a link whose query only tracks its readers, and so was left out.
    drops_query = False

    requests_per_minute = RateField()

    scope = forms.ChoiceField(
        label="What to stop",
        widget=forms.RadioSelect,
        choices=[
            (ScopeType.PATH_PREFIX.value, "One path and everything beneath it, or a pattern"),
            (ScopeType.ORIGIN.value, "The whole site"),
            (ScopeType.DOMAIN.value, "The whole domain: the name above and all under it, such as www"),
        ],
        error_messages={"required": "Choose what to stop"},
    )
    site = ApiField(
        OriginField(allow_link=True),
        label="Site",
        required=False,
        help_text="Like example.org, or a link to any of its pages.",
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )
    path = forms.CharField(
        required=False,
        label="Path",
        help_text="Only if you chose one path. You can paste a link. "
        "/private covers /private/a, but not /privateer or /Private. "
        "As in robots.txt, * stands for anything and $ for the end: /*.pdf$ or /*?*sort=",
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )
    crawler_class = forms.ChoiceField(label="Which crawlers", initial=ALL_CLASSES)

    def __init__(self, data: Any = None, *args: Any, is_limit: bool = False, **options: Any) -> None:
        if data and not data.get("scope") and data.get("path", "").strip():
            data = data.copy()
            data["scope"] = ScopeType.PATH_PREFIX.value
        super().__init__(data, *args, **options)
        self.is_limit = is_limit
        if is_limit:
            self.fields["scope"].label = "What to slow down"
            self.fields["scope"].error_messages["required"] = "Choose what to slow down"
        else:
            del self.fields["requests_per_minute"]

    def clean_site(self) -> Target | None:
        scope = self.cleaned_data.get("scope")
        site: Target | None = self.cleaned_data["site"]
        if scope == PAUSE and site:
            raise forms.ValidationError(
                "A pause stops the class on every site. Choose what to stop here, or empty the site"
            )
        if scope == JOB and site:
            raise forms.ValidationError(
                "A job is blocked on every site. Choose what to stop here, or empty the site"
            )
        if scope == ScopeType.PATH_PREFIX and (link := self._find_link("path")):
            return link
        if scope not in (None, PAUSE, JOB) and not site:
            raise forms.ValidationError("Enter the site's address")
        if scope == ScopeType.DOMAIN and site and site.host.startswith("www."):
            return self.resolve_www_domain(site)
        return site

    def resolve_www_domain(self, site: Target) -> Target:
        """Return the domain that is meant by the whole domain of a `www` name, or refuse to guess."""
        raise forms.ValidationError(f"For the whole domain, enter {site.host.removeprefix('www.')}")

    def clean_path(self) -> str:
        scope, text = self.cleaned_data.get("scope"), self.cleaned_data["path"]
        if scope != ScopeType.PATH_PREFIX:
            if scope and text not in ("", "/"):
                raise forms.ValidationError(
                    "You chose more than this path. Choose “One path”, or empty the path"
                )
            return ""
        if _SECOND_PATH.search(text):
            raise forms.ValidationError("Enter just one path, with nothing before it. Add others afterwards")
        link = self._find_link("path" if text else "site")
        if link and (text or link.request_target != "/"):
            text = self._read_path_of_link(link)
        field = PatternField() if _is_pattern(text) else PathPrefixField()
        path: str = ApiField(field, error_messages={"required": "Enter a path, like /private"}).clean(text)
        if (normalise_pattern(path) if _is_pattern(path) else normalise_path(path)) in ("", "/"):
            raise forms.ValidationError("That is all of the site. Enter a longer path, or choose all of it")
        return path

    def _read_path_of_link(self, link: Target) -> str:
        """Return the path or pattern that a pasted link means. With a query, that is just its own page."""
        query = link.request_target.partition("?")[2]
        if has_wildcards(link.request_target) or link.request_target.endswith("?"):
            return link.request_target
        if query and not _ONLY_TRACKING.fullmatch(query):
            return f"{link.request_target}$"
        self.drops_query = bool(query)
        return escape_wildcards(link.path) or "/"

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.keys() >= {"scope", "site", "path"} and data["scope"] not in (PAUSE, JOB):
            kind = ScopeType.PATTERN if _is_pattern(data["path"]) else data["scope"]
            data["covers"] = Scope.parse(kind, data["site"].origin, data["path"] or "/", data["path"])
        data.setdefault("requests_per_minute", 0)
        return data

    def _find_link(self, name: str) -> Target | None:
        """Return the link that was pasted into a field. As a path, `index.php/a` is no link."""
        text = self.data.get(name, "")
        with suppress(InvalidURL):
            address = parse_host_or_url(text)
            is_link = name == "site" or "://" in text or self._names_site(address.target)
            if is_link and not address.has_user_name and "*" not in address.target.host:
                return address.target
        return None

    def _names_site(self, target: Target) -> bool:
        """Return whether a host is in the same registered domain as the form's site."""
        site = self._find_link("site")
        return site is not None and sites.registrable_domain(site.host) == sites.registrable_domain(
            target.host
        )

    def set_choices(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)  # noqa: S101
        field.choices = choices


def _is_pattern(path: str) -> bool:
    return "?" in path or has_wildcards(path)
