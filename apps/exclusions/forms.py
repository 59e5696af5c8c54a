from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from django import forms

from apps.core.pages.forms import ApiField, Form, LongText
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.models import INDEFINITE, MAX_REASON_LENGTH, PAUSE, Status
from apps.tenants.api.serializers.fields import OriginField, PathPrefixField
from ucap.scopes import Scope, ScopeType
from ucap.urls import MAX_URL_LENGTH, InvalidURL, Target, normalise_path, parse_target

_ADDRESS = {"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}


def read_url(text: str) -> Target:
    """With or without its scheme. Raises `InvalidURL`."""
    has_scheme = "://" in text.partition("?")[0]
    if text.startswith("/") and not text.startswith("//"):
        raise InvalidURL("This is only a path.")
    return parse_target(text if has_scheme else f"https://{text}")


def prefilled(url: str) -> dict[str, str]:
    """Return the form's values for a URL, or a `*.domain`, that another page linked with."""
    url = url.strip()
    try:
        target = read_url(url.removeprefix("*."))
    except InvalidURL:
        return {}
    # A star or a final dollar in a real path is no wildcard.
    path = target.path.replace("*", "%2A").replace("$", "%24")
    initial = {"site": target.origin, "path": path}
    if "?" in target.request_target:
        initial["url_with_query"] = target.url
    if path:
        initial["scope"] = ScopeType.PATH_PREFIX
    elif "url_with_query" not in initial:
        initial["scope"] = ScopeType.DOMAIN if url.startswith("*.") else ScopeType.ORIGIN
    return initial


def id_or_none(text: str) -> UUID | None:
    with suppress(ValueError):
        return UUID(text.strip())
    return None


def _reason(readers: str) -> LongText:
    return LongText(
        label="Reason",
        max_length=MAX_REASON_LENGTH,
        help_text=readers,
        error_messages={"required": "Say why"},
    )


class AddressField(forms.CharField):
    widget = forms.TextInput(_ADDRESS)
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
        return read_url(text)


class IdOrHostField(AddressField):
    default_error_messages = {"invalid": "Enter an id, or a host like example.org"}

    def read(self, text: str) -> UUID | Target:
        return id_or_none(text) or read_url(text.removeprefix("*."))


class ScopeForm(Form):
    """Leaves the `Scope` in `cleaned_data["covers"]`."""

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
        widget=forms.TextInput(_ADDRESS),
    )
    path = forms.CharField(
        required=False,
        label="Path",
        help_text="Only if you chose one path. /private covers /private/a, but not /privateer or /Private.",
        widget=forms.TextInput(_ADDRESS),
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
        given = self.cleaned_data
        if given.keys() >= {"scope", "site", "path"} and given["scope"] != PAUSE:
            given["covers"] = Scope.parse(given["scope"], given["site"].origin, given["path"] or "/")
        return given

    def offer(self, name: str, choices: list[tuple[str, str]]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)  # noqa: S101
        field.choices = choices


class ExclusionForm(ScopeForm):
    duration = forms.ChoiceField(
        label="For how long",
        choices=[
            (INDEFINITE, "Until it is revoked"),
            ("PT1H", "1 hour"),
            ("P1D", "1 day"),
            ("P7D", "7 days"),
            ("P30D", "30 days"),
            ("P90D", "90 days"),
            ("P1Y", "1 year"),
        ],
    )
    reason = LongText(
        label="Note",
        required=False,
        max_length=MAX_REASON_LENGTH,
        help_text="Your organisation and our staff can read it. A later owner of the site cannot.",
        widget=forms.Textarea({"rows": 2}),
    )
    related_request_uuid = forms.UUIDField(required=False, widget=forms.HiddenInput)
    trial = forms.CharField(
        label="Address or path to try",
        required=False,
        max_length=MAX_URL_LENGTH,
        widget=forms.TextInput(_ADDRESS),
    )

    def __init__(self, *args: Any, coverage: Mapping[str, bool], **options: Any) -> None:
        super().__init__(*args, **options)
        covered = [(name, f"Only {name}") for name in coverage if coverage[name]]
        self.offer("crawler_class", [(ALL_CLASSES, "All that exclusions cover"), *covered])
        self.fields["site"].required = True
        self.fields["site"].error_messages["required"] = "Enter the site's address"
        self.fields["site"].widget.attrs["list"] = "own-sites"

    def tried(self) -> Target | None:
        """Return the URL to preview, if a valid form has one. A bare path is on the site being excluded."""
        text = self.cleaned_data["trial"]
        if not text:
            return None
        if text.startswith("/"):
            text = self.cleaned_data["site"].origin + text
        try:
            return read_url(text)
        except InvalidURL:
            self.add_error("trial", "Enter an address or a path, like /private/page")
            return None


class BlockForm(ScopeForm):
    reason = _reason("Only staff can read it.")
    case = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, coverage: Mapping[str, bool], **options: Any) -> None:
        super().__init__(*args, **options)
        classes = [(name, name if covered else f"{name} (pause only)") for name, covered in coverage.items()]
        self.offer("crawler_class", [(ALL_CLASSES, "Every covered class"), *classes])
        self.offer(
            "scope",
            [
                (ScopeType.PATH_PREFIX.value, "One path, and everything beneath it"),
                (ScopeType.ORIGIN.value, "One origin"),
                (ScopeType.DOMAIN.value, "A domain: the site's name and all under it (leads only)"),
                (PAUSE, "Everything: pause the crawler class (leads only)"),
            ],
        )
        self.fields["site"].help_text = "Not for a pause. It need not be enrolled."
        self.fields["crawler_class"].label = "Crawler class"


class LiftForm(Form):
    reason = _reason("Only staff can read it.")


class RejectionForm(Form):
    reason = _reason("It is mailed to the site's owner, and any later owner can read it too.")


class CheckForm(Form):
    url = AddressField(label="Address", error_messages={"required": "Enter an address on one of your sites"})


class SearchForm(Form):
    q = IdOrHostField(label="Host, URL or id", required=False)
    status = forms.ChoiceField(required=False, choices=[("", "Any"), *Status.choices])


class ExclusionSearchForm(SearchForm):
    status = forms.ChoiceField(
        required=False,
        choices=list(
            {
                "": "Any",
                **dict(Status.choices),
                "revoking": "Revoking or expiring",
                "revoked": "Revoked or expired",
            }.items()
        ),
    )
