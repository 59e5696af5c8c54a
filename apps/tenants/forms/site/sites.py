import re
from typing import Any

from django import forms

from apps.core.pages.forms import Form, LongTextField, TimeField
from apps.tenants import sites
from apps.tenants.models import Method
from apps.tenants.models.claims import MAX_REASON_LENGTH
from apps.tenants.proofs import is_provable
from ucap.urls import InvalidURL, Target, parse_target

MAX_PASTED_LENGTH = 8192
_PASTED = re.compile(r"(?:(?P<scheme>[a-z][a-z0-9+.-]*)://|//)?(?P<authority>[^/?#\\]*)", re.IGNORECASE)


def read_address(text: str) -> Target:
    """The HTTPS origin of a name or a pasted URL."""
    parts = _PASTED.match(text.strip(" <>\"'\ufeff\u200b"))
    scheme, authority = ((parts["scheme"] or "https").lower(), parts["authority"]) if parts else ("", "")
    if "@" in authority:
        raise forms.ValidationError("Enter the site's address, without a user name or an @.")
    try:
        target = parse_target(f"https://{authority.removesuffix(':80')}")
    except InvalidURL:
        raise forms.ValidationError("Enter an address like example.org.") from None
    if scheme not in ("http", "https") or (scheme == "http" and target.origin != f"https://{target.host}"):
        raise forms.ValidationError("Enter the site's https:// address, or just its name.")
    if not is_provable(target.host.removeprefix("*.")):
        raise forms.ValidationError("Enter a public name like example.org. We cannot check an IP address.")
    return target


class NewSiteForm(Form):
    may_repeat = True

    origin = forms.CharField(
        label="Your site's address",
        help_text="Like example.org. You can paste the link to any of its pages.",
        max_length=MAX_PASTED_LENGTH,
        error_messages={"required": "Enter the site's address."},
        widget=forms.TextInput({"inputmode": "url", "autocapitalize": "none", "spellcheck": "false"}),
    )
    scope = forms.ChoiceField(
        label="How much of it?",
        choices=[("domain", "The whole domain"), ("origin", "Only this address")],
        initial="domain",
        error_messages={"required": "Choose the whole domain or only this address."},
    )

    def clean_origin(self) -> Target:
        return read_address(self.cleaned_data["origin"])

    @property
    def site(self) -> str:
        target = self.cleaned_data["origin"]
        if self.cleaned_data["scope"] == "origin" and not target.host.startswith("*."):
            return sites.origin_key(target.origin)
        host = target.host.removeprefix("*.")
        # Nobody who asks for the whole of www.example.org means to leave example.org out.
        bare = host.removeprefix("www.")
        return sites.domain_key(host if sites.is_public_suffix(bare) else bare)


class CheckForm(Form):
    method = forms.ChoiceField(choices=Method.choices, widget=forms.HiddenInput)


class HistoryForm(Form):
    since = TimeField(
        label="Records since",
        help_text="A date like 2027-01-31, with a time in UTC if you like.",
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

    def wanted(self) -> dict[str, Any]:
        return self.cleaned_data if self.is_valid() else {"q": "", "troubled": False}
