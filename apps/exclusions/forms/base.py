"""The scope form and fields that exclusions and blocks share."""

from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import ApiField, Form
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.models import PAUSE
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
    # A star or a final dollar in a real path is no wildcard.
    path = target.path.replace("*", "%2A").replace("$", "%24")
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
        OriginField(),
        label="Site",
        required=False,
        help_text="Like example.org. www.example.org is another site.",
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )
    path = forms.CharField(
        required=False,
        label="Path",
        help_text="Only if you chose one path. /private covers /private/a, but not /privateer or /Private.",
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
        if scope not in (None, PAUSE) and not site:
            raise forms.ValidationError("Enter the site's address")
        if scope == ScopeType.DOMAIN and site and site.host.startswith("www."):
            raise forms.ValidationError(f"For the whole domain, enter {site.host.removeprefix('www.')}")
        return site

    def clean_path(self) -> str:
        scope, text = self.cleaned_data.get("scope"), self.cleaned_data["path"]
        if scope != ScopeType.PATH_PREFIX:
            if scope and text not in ("", "/"):
                raise forms.ValidationError(
                    "You chose to stop more than this path. Choose “One path”, or empty the path"
                )
            return ""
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

    def set_choices(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)  # noqa: S101
        field.choices = choices
