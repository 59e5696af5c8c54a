"""Forms that add, check and find sites, and ask for their history."""

from typing import Any

from django import forms

from apps.core.pages.forms import Form, LocalTimesForm, LongTextField, TimeField
from apps.tenants import sites
from apps.tenants.models import Method
from apps.tenants.models.claims import MAX_REASON_LENGTH
from apps.tenants.proofs import is_provable
from ucap.urls import InvalidURL, parse_target

MAX_PASTED_LENGTH = 8192


def clean_provable_address(text: str) -> sites.SiteAddress:
    """Parse a name or a pasted URL, and return the HTTPS site to prove for it."""
    try:
        address = sites.parse_address(text, allow_wildcard=True)
    except InvalidURL:
        address = None
    if address is None or address.looks_like_path:
        raise forms.ValidationError("Enter an address like example.org, or https://example.org.")
    if address.has_user_name:
        raise forms.ValidationError("Enter the site's address, without a user name or an @.")
    target = address.target
    # Either standard port means the ordinary site, whichever scheme it was typed with.
    if target.origin in (f"https://{target.host}:80", f"http://{target.host}:443"):
        target = parse_target(f"https://{target.host}")
    if not target.origin.startswith("https://"):
        raise forms.ValidationError("Enter the site's https:// address, or just its name.")
    if not is_provable(target.host):
        raise forms.ValidationError("Enter a public name like example.org. We cannot check an IP address.")
    return address._replace(target=target)


def make_address_field() -> forms.CharField:
    return forms.CharField(
        label="Your site's address",
        help_text="Like example.org. You can paste the link to any of its pages.",
        max_length=MAX_PASTED_LENGTH,
        error_messages={"required": "Enter the site's address."},
        widget=forms.TextInput({"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}),
    )


def get_whole_domain(host: str) -> str:
    """Return the key of a host's whole domain. Nobody who names www.example.org means to omit example.org."""
    bare = host.removeprefix("www.")
    return sites.domain_key(host if sites.is_public_suffix(bare) else bare)


class NewSiteForm(Form):
    may_repeat = True

    origin = make_address_field()
    scope = forms.ChoiceField(
        label="How much of it?",
        choices=[("domain", "The whole domain"), ("origin", "Only this address")],
        initial="domain",
        error_messages={"required": "Choose the whole domain or only this address."},
    )

    def clean_origin(self) -> sites.SiteAddress:
        return clean_provable_address(self.cleaned_data["origin"])

    @property
    def site(self) -> str:
        """Return the key of the site that a valid form asks for."""
        address = self.cleaned_data["origin"]
        if self.cleaned_data["scope"] == "origin" and not address.is_whole_domain:
            return sites.origin_key(address.target.origin)
        return get_whole_domain(address.target.host)


class CheckForm(Form):
    method = forms.ChoiceField(choices=Method.choices, widget=forms.HiddenInput)


class HistoryForm(LocalTimesForm):
    since = TimeField(
        label="Records since",
        help_text="A date like 2027-01-31, with a time if you like.",
        error_messages={"required": "Enter the date from which you want records."},
        widget=forms.TextInput({"class": "short"}),
    )
    reason = LongTextField(
        label="How can we tell that the site was yours then?",
        help_text="For example, when you registered the domain, and where we can see that.",
        max_length=MAX_REASON_LENGTH,
        error_messages={"required": "Say how we can tell that the site was yours."},
    )


class SearchForm(Form):
    q = forms.CharField(label="Find a site", required=False, max_length=MAX_PASTED_LENGTH)
    troubled = forms.BooleanField(label="Only those with a failing proof", required=False)

    def get_filters(self) -> dict[str, Any]:
        """Return the chosen filters, or none if the form is invalid."""
        return self.cleaned_data if self.is_valid() else {"q": "", "troubled": False}
