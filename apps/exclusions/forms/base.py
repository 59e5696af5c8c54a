"""The scope form and fields that exclusions and blocks share."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import ApiField, Form
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.models import PAUSE
from apps.records.targets import escape_wildcards
from apps.tenants import sites
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.scopes import Scope, ScopeType
from ucap.urls import MAX_URL_LENGTH, InvalidURL, Target, normalise_path

ADDRESS_INPUT_ATTRS = {"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}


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


class ScopeForm(Form):
    """Asks what to stop. Cleaning puts the `Scope` in `cleaned_data["covers"]`."""

    # The actions refuse a duplicate.
    may_repeat = True
    # Whether the path came from a link with a query, which no scope can match.
    drops_query = False

    scope = forms.ChoiceField(
        label="What to stop",
        widget=forms.RadioSelect,
        choices=[
            (ScopeType.PATH_PREFIX.value, "One path, and everything beneath it"),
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
        "/private covers /private/a, but not /privateer or /Private.",
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )
    crawler_class = forms.ChoiceField(label="Which crawlers", initial=ALL_CLASSES)

    def __init__(self, data: Any = None, *args: Any, **options: Any) -> None:
        if data and not data.get("scope") and data.get("path", "").strip():
            data = data.copy()
            data["scope"] = ScopeType.PATH_PREFIX.value
        super().__init__(data, *args, **options)

    def clean_site(self) -> Target | None:
        scope = self.cleaned_data.get("scope")
        site: Target | None = self.cleaned_data["site"]
        if scope == PAUSE and site:
            raise forms.ValidationError(
                "A pause stops the class on every site. Choose what to stop here, or empty the site"
            )
        if scope == ScopeType.PATH_PREFIX and (link := self._find_link("path")):
            return link
        if scope not in (None, PAUSE) and not site:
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
                    "You chose to stop more than this path. Choose “One path”, or empty the path"
                )
            return ""
        link = self._find_link("path" if text else "site")
        if link and (text or link.path):
            text = escape_wildcards(link.path) or "/"
            self.drops_query = "?" in link.request_target
        path: str = ApiField(
            PathPrefixField(), error_messages={"required": "Enter a path, like /private"}
        ).clean(text)
        if not normalise_path(path):
            raise forms.ValidationError(
                "That is all of the site. Enter a longer path, or choose to stop all of it"
            )
        return path

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        if data.keys() >= {"scope", "site", "path"} and data["scope"] != PAUSE:
            data["covers"] = Scope.parse(data["scope"], data["site"].origin, data["path"] or "/")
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
