"""The form with which a visitor to the bot page starts to prove a site."""

from typing import Any

from apps.accounts.forms.fields import email_field
from apps.core.pages.forms import Form
from apps.tenants import sites
from apps.tenants.forms.site.sites import clean_provable_address, get_whole_domain, make_address_field


class StopForm(Form):
    may_repeat = True

    site = make_address_field()
    email = email_field("Your email address", autocomplete="email")

    def __init__(self, *args: Any, signed_in: bool, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if signed_in:
            del self.fields["email"]

    def clean_site(self) -> str:
        """Return the key of the whole domain or, for a site on another port, of just that."""
        address = clean_provable_address(self.cleaned_data["site"])
        origin = sites.origin_key(address.target.origin)
        if not origin.endswith("/"):
            return origin
        domain = get_whole_domain(address.target.host)
        host = sites.host_of(domain)
        return origin if sites.is_public_suffix(host) or sites.find_suffix_beneath(host) else domain
