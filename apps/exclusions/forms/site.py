"""An organisation's forms for exclusions."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django import forms

from apps.core.pages.forms import Form, LongTextField
from apps.crawlers.models import ALL_CLASSES
from apps.exclusions.forms.base import (
    ADDRESS_INPUT_ATTRS,
    AddressField,
    RateField,
    ScopeForm,
    parse_host_or_url,
)
from apps.exclusions.models import INDEFINITE, MAX_REASON_LENGTH, Policy, list_covering_paths
from apps.exclusions.www import WwwVariant
from apps.tenants import sites
from ucap.scopes import Scope, ScopeType
from ucap.urls import MAX_URL_LENGTH, InvalidURL, Target, parse_target
from ucap.wire import Action

MAX_FOLDERS_OFFERED = 5
DURATIONS = [
    (INDEFINITE, "Until I revoke it"),
    ("PT1H", "1 hour"),
    ("P1D", "1 day"),
    ("P7D", "7 days"),
    ("P30D", "30 days"),
    ("P90D", "90 days"),
    ("P1Y", "1 year"),
]


class ExclusionForm(ScopeForm):
    """A new exclusion or limit, with an optional address to preview it against."""

    with_www = forms.BooleanField(
        label="With and without www, if I have proved both", required=False, initial=True
    )
    duration = forms.ChoiceField(
        label="For how long",
        choices=DURATIONS,
    )
    reason = LongTextField(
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
        widget=forms.TextInput(ADDRESS_INPUT_ATTRS),
    )

    def __init__(
        self, *args: Any, crawler_names: Mapping[str, str], site_keys: Collection[str], **options: Any
    ) -> None:
        """`crawler_names` has the name of each class that exclusions cover."""
        super().__init__(*args, **options)
        self._site_keys = site_keys
        singly = [(crawler_class, f"Only {name}") for crawler_class, name in crawler_names.items()]
        self.set_choices(
            "crawler_class",
            [(ALL_CLASSES, f"All that I can {'slow down' if self.is_limit else 'stop'}"), *singly],
        )
        self.fields["site"].required = not self._find_link("path")
        self.fields["site"].error_messages["required"] = "Enter the site's address"
        self.fields["site"].widget.attrs["list"] = "own-sites"

    def resolve_www_domain(self, site: Target) -> Target:
        if sites.domain_key(site.host) in self._site_keys:
            return site
        return parse_target(f"https://{site.host.removeprefix('www.')}")

    def would_cover(self, target: Target) -> bool:
        """Return whether a valid form would cover a URL, on either of the site's names."""
        scope: Scope = self.cleaned_data["covers"]
        variant = self.find_www_variant()
        return scope.covers(target) or bool(variant and scope.move_to(variant).covers(target))

    def find_www_variant(self) -> str | None:
        """Return the origin with or without `www` that a valid form would also exclude."""
        scope: Scope = self.cleaned_data["covers"]
        if scope.type is ScopeType.DOMAIN or not self.cleaned_data["with_www"]:
            return None
        variant = sites.find_www_variant(sites.origin_key(scope.origin))
        is_owned = variant and any(sites.covers(key, variant) for key in self._site_keys)
        return sites.origin_of(variant) if variant and is_owned else None

    def get_preview_target(self) -> Target | None:
        """Return the URL to preview, if a valid form has one. A bare path is on the site being excluded."""
        text = self.cleaned_data["trial"]
        if not text:
            return None
        if text.startswith("/"):
            text = self.cleaned_data["site"].origin + text
        try:
            return parse_host_or_url(text).target
        except InvalidURL:
            self.add_error("trial", "Enter an address or a path, like /private/page")
            return None


class ExtensionForm(Form):
    """Makes an exclusion longer or wider. It offers only what the organisation has proved."""

    may_repeat = True

    duration = forms.ChoiceField(label="For how long, from now", required=False)
    scope = forms.ChoiceField(label="What it covers", widget=forms.RadioSelect, initial="same")
    with_www = forms.BooleanField(required=False, initial=True)
    all_crawlers = forms.BooleanField(label="All the crawlers that it can cover", required=False)

    def __init__(
        self,
        *args: Any,
        policy: Policy,
        site_keys: Collection[str],
        variant: WwwVariant | None,
        **options: Any,
    ) -> None:
        super().__init__(*args, **options)
        self._scopes: dict[str, Scope | None] = {"same": None}
        choices = [("same", f"As now: {policy.description}")]
        for scope, label in _list_wider_scopes(policy, site_keys):
            self._scopes[scope.key] = scope
            choices.append((scope.key, label))
        self.fields["scope"].choices = choices  # type: ignore[attr-defined]
        self.fields["duration"].choices = [("", "Keep the present end"), *DURATIONS]  # type: ignore[attr-defined]
        if not policy.expires_at:
            del self.fields["duration"]
        if policy.crawler_class == ALL_CLASSES:
            del self.fields["all_crawlers"]
        if variant and variant.is_owned and not policy.path_redacted:
            self.fields["with_www"].label = f"The same on {variant.host}"
        else:
            del self.fields["with_www"]

    def clean_scope(self) -> Scope | None:
        return self._scopes[self.cleaned_data["scope"]]


def _list_wider_scopes(policy: Policy, site_keys: Collection[str]) -> Iterator[tuple[Scope, str]]:
    """Yield each scope that includes the policy's, from the narrowest, with its label."""
    folders = (
        []
        if policy.path_redacted
        else list_covering_paths(policy.path)[1 : None if policy.pattern else -1][:MAX_FOLDERS_OFFERED]
    )
    for path in reversed(folders):
        yield Scope(ScopeType.PATH_PREFIX, policy.origin, path), f"Everything beneath {path}"
    if policy.path or policy.pattern:
        yield Scope(ScopeType.ORIGIN, policy.origin), f"All of {policy.origin}"
    for key in sites.covering_keys(policy.site)[1:]:
        if key in site_keys:
            yield Scope(ScopeType.DOMAIN, sites.origin_of(key)), f"The whole domain: {sites.describe(key)}"


class ReplacementForm(Form):
    """Chooses between stopping and a rate. Cleaning gives `requests_per_minute`, which is 0 to stop."""

    may_repeat = True

    action = forms.ChoiceField(
        label="What to do",
        widget=forms.RadioSelect,
        choices=[(Action.LIMIT.value, "Slow down to the rate below"), (Action.DENY.value, "Stop altogether")],
        initial=Action.LIMIT.value,
        error_messages={"required": "Choose what to do"},
    )
    requests_per_minute = RateField(required=False)
    with_www = forms.BooleanField(required=False, initial=True)

    def __init__(self, *args: Any, variant: WwwVariant | None, **options: Any) -> None:
        super().__init__(*args, **options)
        if variant and variant.is_same:
            self.fields["with_www"].label = f"The same on {variant.host}"
        else:
            del self.fields["with_www"]

    def clean_requests_per_minute(self) -> int:
        rate: int | None = self.cleaned_data["requests_per_minute"]
        if self.cleaned_data.get("action") != Action.LIMIT:
            return 0
        if rate is None:
            raise forms.ValidationError(self.fields["requests_per_minute"].error_messages["required"])
        return rate


class RevocationForm(Form):
    """Confirms a revocation, and asks about the same exclusion with or without `www`."""

    with_www = forms.BooleanField(required=False, initial=True)

    def __init__(self, *args: Any, variant: WwwVariant | None, **options: Any) -> None:
        super().__init__(*args, **options)
        if variant and variant.exclusion and variant.is_same:
            self.fields["with_www"].label = f"Also revoke the same {variant.exclusion.noun} on {variant.host}"
        else:
            del self.fields["with_www"]


class CheckForm(Form):
    """Asks for a URL, to list the exclusions that cover it."""

    url = AddressField(label="Address", error_messages={"required": "Enter an address on one of your sites"})
